# Nodes of eight NVIDIA A100, under Slurm, with the site's own PyTorch.
# Fill in each line marked FILL: see docs/systems.md. It has not been run on a real system.
description: NVIDIA A100, 8 in a node
accelerator: a100-80-sxm  # FILL: or a100-40-sxm
device: cuda
boundary: accelerator

ssh: login.a100.example  # FILL, or remove where you run on the login node
slurm:
  partition: gpu.example  # FILL
  account: project.example  # FILL or remove
  gres: gpu:8  # FILL: as `sinfo -o %G` spells it
  nodes: 2
  time_limit_min: 240
setup:
  - module load pytorch.example  # FILL: a Python with torch and transformers
  - export CUDA_DEVICE_ORDER=PCI_BUS_ID

# Entries apply in order. The first keeps the host's own meters out of the totals.
meters:
  host: {sensor: "*", counted: false}
  gpu: {source: nvml, counted: true}
  # For whole nodes, set `boundary: node` and add this. BMC_PASSWORD is read on each node.
  # bmc: {source: redfish, url: "https://{host}-bmc.example", each_host: true, user: reader, password_env: BMC_PASSWORD,
  #       counted: true}
