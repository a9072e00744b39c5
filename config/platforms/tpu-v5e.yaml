# A Cloud TPU VM of eight v5e chips (v5litepod-8, runtime v2-alpha-tpuv5-lite), over ssh.
# Fill in each line marked FILL: see docs/systems.md. It has not been run on a real system.
description: Google TPU v5e, 8 in a VM
accelerator: tpu-v5e
device: xla
boundary: accelerator

# Log in once with `gcloud compute tpus tpu-vm ssh NAME`, which installs your key. --dry-run shows its options.
ssh:
  hosts: tpu-vm.example  # FILL: user@address
  # identity_file: ~/.ssh/google_compute_engine
setup:
  - source /venvs.example/xla/bin/activate  # FILL: with torch, torch_xla[tpu] and transformers
  - export PJRT_DEVICE=TPU

# A TPU reports no power, so runs have times and their energy is missing. The VM's CPUs do not stand in for it.
meters:
  host: {sensor: "*", counted: false}
  # With a figure that you can cite, state it. It has the basis `declared`, and is never ranked with measurements.
  # tpu: {source: constant, watts: WATTS, subsystem: accelerator, counted: true}
