# A Cerebras wafer-scale cluster, with power from the site's telemetry. Fill in each line marked FILL.
# docs/systems.md goes through it. It has not been run on a real system.
description: Cerebras wafer-scale cluster  # FILL: model, release and site
boundary: system

# The job runs from the host that runs the workflow. For a job that has already run, list its log instead:
# logs:
#   - {path: run.log, benchmark: pretrain, timezone: UTC}  # FILL: the zone of the host that wrote it
#   - {path: idle.csv, benchmark: idle, timezone: UTC}  # FILL or remove: phase,start,end of a time at rest

# One entry for each subsystem. A `*` in a column takes several nodes. docs/meters.md has Prometheus, Slurm and DCDB.
telemetry:
  wafer:
    <<: &export
      path: exports/*.csv  # FILL: from this file's folder. It need not exist yet
      timezone: UTC  # FILL: the export's zone, if its times state none
      # unit: W  # FILL: if its header states none
      # clock_offset_s: 0  # FILL: how far its clock is ahead of the client's, once that is checked
    subsystem: accelerator
    host: cs
    columns: {cs: "cs*"}  # FILL: the wafer system's supplies or PDUs
  management:
    <<: *export
    subsystem: management
    columns: {management: "management*"}  # FILL
  worker:
    <<: *export
    subsystem: worker
    columns: {worker: "worker*"}  # FILL
  memoryx:
    <<: *export
    subsystem: memoryx
    columns: {memoryx: "memoryx*"}  # FILL

# Entries apply in order. The first takes every meter out of the totals, so that the client host's own stay out,
# and the others put the cluster's back. Any entry that you add needs `counted: true` too.
meters:
  client: {sensor: "*", counted: false}
  wafer-system:
    source: wafer
    <<: &site-meter
      counted: true
      # FILL what the administrator can tell. Each goes into the 95% intervals.
      # accuracy: 0.02
      # refresh_s: 10
      # window_s: 10
      # clock_uncertainty_s: 1
      # current: AC
  management-nodes: {source: management, <<: *site-meter}
  worker-nodes: {source: worker, <<: *site-meter}
  memoryx-nodes: {source: memoryx, <<: *site-meter}
