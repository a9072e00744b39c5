# A node of eight AMD Instinct MI300X, over ssh, in AMD's PyTorch container.
# Fill in each line marked FILL: see docs/systems.md. It has not been run on a real system.
description: AMD Instinct MI300X, 8 in a node
accelerator: mi300x
device: rocm
boundary: accelerator

ssh: mi300x.example  # FILL
setup: user="$(id -u):$(id -g)" render="$(stat -c %g /dev/kfd)"
# FILL: your data, and an image built on rocm/pytorch, with transformers and its ROCm's own amdsmi.
# It runs as you, so that its files are yours. /tmp holds the lock that keeps a second study off the host.
wrapper: >-
  docker run -i --rm --init --network host --uts host --ipc host --user $user --env USER --env HOME=/tmp
  --device /dev/kfd --device /dev/dri --group-add video --group-add $render
  --cap-add SYS_PTRACE --security-opt seccomp=unconfined
  --volume {folder}:{folder} --volume /tmp:/tmp --volume /data.example:/data.example:ro
  registry.example/rocm-pytorch

# Entries apply in order. The first keeps the host's own meters out of the totals.
meters:
  host: {sensor: "*", counted: false}
  gpu: {source: amdsmi, counted: true}
  # For whole nodes, set `boundary: node` and add this. BMC_PASSWORD is read on each node.
  # bmc: {source: redfish, url: "https://{host}-bmc.example", each_host: true, user: reader, password_env: BMC_PASSWORD,
  #       counted: true}
