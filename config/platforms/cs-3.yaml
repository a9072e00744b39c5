# A Cerebras CS-3, with the sum of its PDUs, as Golden et al. had it. For the support nodes too, see cs-2.yaml.
# Fill in each line marked FILL: see docs/systems.md. It has not been run on a real system.
description: Cerebras CS-3, with its pumps and supplies and without its support nodes
accelerator: cs-3
boundary: system

# Jobs are submitted from a user node, and the cluster queues them itself.
ssh:
  hosts: user-node.cs-3.example  # FILL
  options: {ProxyJump: login.cs-3.example}  # FILL or remove
setup: source /venvs.example/cerebras/bin/activate  # FILL: with the Model Zoo of the cluster's release, 2.4 or later
workdir: /jobs.example/modelzoo  # FILL: holds the params files, and the cluster's workers can read it

# A user cannot read the system's power, so it comes from the site's export.
# `wattathlon request` writes to the administrator, and docs/meters.md has Prometheus, Slurm and DCDB.
telemetry:
  pdus:
    path: exports/cs-3/*.csv  # FILL: from this file's folder. It need not exist yet
    timezone: UTC  # FILL: the export's zone, if its times state none
    # clock_offset_s: 0  # FILL: how far its clock is ahead, once that is checked
    subsystem: accelerator
    columns: {pdu: "pdu*"}  # FILL: every PDU that feeds it

# Entries apply in order. The first keeps the host's own meters out of the totals.
meters:
  host: {sensor: "*", counted: false}
  feeds: {source: pdus, counted: true, current: AC}  # FILL: add accuracy, refresh_s and window_s
  # If you may read the PDUs, put an entry like this for each in place of `feeds` and `telemetry`.
  # pdu1: {source: snmp, address: pdu1.cs-3.example, vendor: raritan, community_env: PDU_COMMUNITY,
  #        subsystem: accelerator, counted: true}
