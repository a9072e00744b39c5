# A Model Zoo job on a Cerebras cluster. Fill in each line marked FILL, here and in the platform: see docs/systems.md.
title: Cerebras training, whole system
repeats: 3
platforms: [cerebras]

# With `logs` in the platform, remove all that follows.
measure:
  settle_s: 300  # Telemetry comes afterwards, so nothing can be watched: idle waits this long first.

benchmarks:
  idle:  # The cluster must be yours meanwhile.
    workload: idle
    repeats: 1
    grid:
      duration_s: 600

  pretrain:
    workload: command
    # FILL: the command of your release. Each repeat must start afresh, and not from the last one's checkpoint.
    command: cszoo fit {params}
    phases: cerebras
    grid:
      params: params.yaml  # FILL: one file or a list, from the study folder
