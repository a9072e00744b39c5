# A Graphcore Pod, under Slurm with Graphcore's plug-in, with the Poplar SDK's PopTorch.
# Fill in each line marked FILL: see docs/systems.md. It has not been run on a real system.
description: Graphcore IPU, 16 of a Pod
accelerator: ipu-bow  # FILL: or ipu-gc200
device: ipu
boundary: accelerator

ssh:
  hosts: poplar.ipu.example  # FILL: a host that has sbatch
  options: {ProxyJump: login.ipu.example}  # FILL or remove
slurm:
  partition: pod.example  # FILL
  options: [--ipus=16]  # FILL: the most that a run needs
  time_limit_min: 240
setup:
  - '[ -n "$POPLAR_SDK_ENABLED" ] || source /poplar-sdk.example/enable'  # FILL
  - source /venvs.example/poptorch/bin/activate  # FILL: with the SDK's poptorch wheel, and transformers
  - export GCDA_MONITOR=1  # Without it, an IPU that is in use gives no power.

# Entries apply in order. The first keeps the host's own meters out of the totals.
# Every board that the job was given is counted, also where a run leaves some of them idle.
meters:
  host: {sensor: "*", counted: false}
  ipu: {source: graphcore, counted: true}
