# A SambaNova DataScale SN30 node, under Slurm, in the container of SambaNova's Model Zoo.
# Fill in each line marked FILL: see docs/systems.md. It has not been run on a real system.
description: SambaNova DataScale SN30, with its host
boundary: system

ssh:
  hosts: node.sambanova.example  # FILL: a host that has sbatch
  options: {ProxyJump: login.sambanova.example}  # FILL or remove
slurm:
  gres: rdu:8
  options: [--nodelist=node.sambanova.example]  # FILL: the node that the PDUs below feed
  time_limit_min: 240
# The container needs the host's runtime. Check these against the Model Zoo's start_container.sh of your release.
setup:
  - runtime=/dev/hugepages,/opt/sambaflow/pef,/opt/sambaflow/runtime,/var/lib/sambaflow/ccl/ccl_config.db,/var/snml.sock
  - for name in pysnml pysnrdureset pysnrdutools sambaruntime; do runtime="$runtime,/opt/sambanova/lib/python3.8/site-packages/$name"; done
  - export SINGULARITY_BIND="$runtime"
# FILL: your data, your clone of the Model Zoo, and its Devbox image. The clone's requirements must be installed.
wrapper: >-
  singularity exec --writable-tmpfs --bind {folder} --bind /data.example --bind /modelzoo.example:/opt/modelzoo
  /images.example/devbox.sif
send: config/jobs/sambanova_train.py

# No power interface for users is known, so it comes from the site's export.
# `wattathlon request` writes to the administrator, and docs/meters.md has Prometheus, Slurm and DCDB.
telemetry:
  pdus:
    path: exports/sambanova/*.csv  # FILL: from this file's folder. It need not exist yet
    timezone: UTC  # FILL: the export's zone, if its times state none
    # clock_offset_s: 0  # FILL: how far its clock is ahead, once that is checked
    subsystem: unattributed
    columns: {pdu: "pdu*"}  # FILL: every PDU that feeds it

# Entries apply in order. The first keeps the host's own meters out of the totals.
meters:
  host: {sensor: "*", counted: false}
  feeds: {source: pdus, counted: true, current: AC}  # FILL: add accuracy, refresh_s and window_s
  # If you may read the PDUs, put an entry like this for each in place of `feeds` and `telemetry`.
  # pdu1: {source: snmp, address: pdu1.sambanova.example, vendor: raritan, community_env: PDU_COMMUNITY,
  #        subsystem: unattributed, counted: true}
