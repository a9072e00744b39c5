# A Cerebras CS-2 cluster, with the site's telemetry for each subsystem, as John et al. had it.
# Fill in each line marked FILL: see docs/systems.md. It has not been run on a real system.
description: Cerebras CS-2, with its management, worker and MemoryX nodes
accelerator: cs-2
boundary: system

# Jobs are submitted from a user node, and the cluster queues them itself.
ssh:
  hosts: user-node.cs-2.example  # FILL
  options: {ProxyJump: login.cs-2.example}  # FILL or remove
setup: source /venvs.example/cerebras/bin/activate  # FILL: with the Model Zoo of the cluster's release, 2.4 or later
workdir: /jobs.example/modelzoo  # FILL: holds the params files, and the cluster's workers can read it

# A user cannot read the cluster's power: docs/logs.md says what to ask the administrator for.
telemetry:
  wafer:
    <<: &export
      path: exports/cs-2/*.csv  # FILL: from this file's folder. It need not exist yet
      timezone: UTC  # FILL: the export's zone, if its times state none
      # clock_offset_s: 0  # FILL: how far its clock is ahead, once that is checked
    subsystem: accelerator
    host: cs
    columns: {cs: "cs*"}  # FILL: the wafer system's supplies or PDUs
  management: {<<: *export, subsystem: management, columns: {management: "management*"}}  # FILL
  worker: {<<: *export, subsystem: worker, columns: {worker: "worker*"}}  # FILL
  memoryx: {<<: *export, subsystem: memoryx, columns: {memoryx: "memoryx*"}}  # FILL

# Entries apply in order. The first keeps the user node's own meters out of the totals.
# FILL: add accuracy, refresh_s, window_s and current to the others.
meters:
  host: {sensor: "*", counted: false}
  wafer-system: {source: wafer, counted: true}
  management-nodes: {source: management, counted: true}
  worker-nodes: {source: worker, counted: true}
  memoryx-nodes: {source: memoryx, counted: true}
