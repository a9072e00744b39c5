# A GroqNode, over ssh, with GroqFlow. For Groq's service, see hosted/groq-api.yaml.
# Fill in each line marked FILL: see docs/systems.md. It has not been run on a real system.
description: GroqNode of 8 GroqCards, with its host
accelerator: groq-lpu-v1
boundary: system

# Under PBS, hold the node meanwhile: qsub -I -l select=1,place=excl
ssh:
  hosts: node.groq.example  # FILL
  options: {ProxyJump: login.groq.example}  # FILL or remove
# Under Slurm, name the login node above, and add:
# slurm: {partition: groq.example, gres: "groq:card:1", options: [--nodelist=node.groq.example]}
setup:
  - source /conda.example/bin/activate groqflow  # FILL
  - export PYTHONPATH="/opt/groq/runtime/site-packages${PYTHONPATH:+:$PYTHONPATH}"
send: config/jobs/groq_primitive.py

# Groq's tools have no documented format for power, so it comes from the site's export.
# `wattathlon request` writes to the administrator, and docs/meters.md has Prometheus, Slurm and DCDB.
telemetry:
  pdus:
    path: exports/groq/*.csv  # FILL: from this file's folder. It need not exist yet
    timezone: UTC  # FILL: the export's zone, if its times state none
    # clock_offset_s: 0  # FILL: how far its clock is ahead, once that is checked
    subsystem: unattributed
    columns: {pdu: "pdu*"}  # FILL: every PDU that feeds it

# Entries apply in order. The first keeps the host's own meters out of the totals.
meters:
  host: {sensor: "*", counted: false}
  feeds: {source: pdus, counted: true, current: AC}  # FILL: add accuracy, refresh_s and window_s
  # If you may read the PDUs, put an entry like this for each in place of `feeds` and `telemetry`.
  # pdu1: {source: snmp, address: pdu1.groq.example, vendor: raritan, community_env: PDU_COMMUNITY,
  #        subsystem: unattributed, counted: true}
  # `tsp-ctl monitor` shows the cards' power. To record a card, give a pattern that matches its line once.
  # card0: {source: command, command: [tsp-ctl, monitor], pattern: 'FILL ([\d.]+)', unit: W,
  #         subsystem: accelerator, counted: true}
