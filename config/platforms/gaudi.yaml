# A node of eight Intel Gaudi, over ssh, in Intel's PyTorch container.
# Fill in each line marked FILL: see docs/systems.md. It has not been run on a real system.
description: Intel Gaudi, 8 in a node
accelerator: gaudi1  # FILL: or gaudi2, gaudi3. AWS's DL1 has the first
device: hpu
boundary: accelerator

ssh: gaudi.example  # FILL
setup: user="$(id -u):$(id -g)"
# FILL: your data, and an image built on the pytorch-installer of your driver's release, with transformers and
# habana-pyhlml. PT_HPU_LAZY_MODE is 1 for lazy mode, or 0 for eager mode, which `llm` needs.
# It runs as you, so that its files are yours. /tmp holds the lock that keeps a second study off the host.
wrapper: >-
  docker run -i --rm --init --network host --uts host --ipc host --user $user --env USER --env HOME=/tmp
  --runtime habana --cap-add sys_nice --env HABANA_VISIBLE_DEVICES=all --env PT_HPU_LAZY_MODE=1
  --env OMPI_MCA_btl_vader_single_copy_mechanism=none --env HABANA_LOGS={folder}/habana_logs
  --volume {folder}:{folder} --volume /tmp:/tmp --volume /data.example:/data.example:ro
  registry.example/gaudi-pytorch

# Entries apply in order. The first keeps the host's own meters out of the totals.
meters:
  host: {sensor: "*", counted: false}
  hpu: {source: hlml, counted: true}
