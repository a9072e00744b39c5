# Nodes of eight NVIDIA H100, under Slurm, in NVIDIA's PyTorch container.
# Fill in each line marked FILL: see docs/systems.md. It has not been run on a real system.
description: NVIDIA H100, 8 in a node
accelerator: h100-sxm  # FILL: or h100-pcie
device: cuda
boundary: accelerator

ssh: login.h100.example  # FILL, or remove where you run on the login node
slurm:
  partition: gpu.example  # FILL
  account: project.example  # FILL or remove
  gres: gpu:8  # FILL: as `sinfo -o %G` spells it
  nodes: 2
  time_limit_min: 240
setup: export CUDA_DEVICE_ORDER=PCI_BUS_ID
# FILL: your data, and an image with torch and transformers.
wrapper: apptainer exec --nv --bind {folder} --bind /data.example /images.example/pytorch.sif

# Entries apply in order. The first keeps the host's own meters out of the totals.
meters:
  host: {sensor: "*", counted: false}
  gpu: {source: nvml, counted: true}
  # For whole nodes, set `boundary: node` and add this. BMC_PASSWORD is read on each node.
  # bmc: {source: redfish, url: "https://{host}-bmc.example", each_host: true, user: reader, password_env: BMC_PASSWORD,
  #       counted: true}
