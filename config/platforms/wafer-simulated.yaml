description: >-
  A simulated wafer-scale system with management, worker and MemoryX nodes. It shows the method, and is no evidence
  about any real system.
boundary: system
accelerator: cs-2

# What a site would have. The simulator writes these files.
logs:
  - {path: idle.csv, benchmark: idle}
  - {path: run-*.log, benchmark: llama2-7b, timezone: America/Chicago}
telemetry:
  wafer: {path: power-accelerator.csv, clock_offset_s: 40}
  management: {path: power-management.json, clock_offset_s: 0}
  worker: {path: power-worker.json, clock_offset_s: 0}
  memoryx: {path: power-memoryx.json, clock_offset_s: 0}
meters:
  wafer:
    source: wafer
    subsystem: accelerator
    encloses: the wafer system, with its pumps and power supplies
    accuracy: 0.01
    window_s: 5
    clock_uncertainty_s: 3
    current: AC
    basis: simulated
  management: &bmc
    source: management
    subsystem: management
    accuracy: 0.05
    window_s: 1
    clock_uncertainty_s: 0.1
    current: AC
    basis: simulated
  worker: {<<: *bmc, source: worker, subsystem: worker}
  memoryx: {<<: *bmc, source: memoryx, subsystem: memoryx}

# The truth. docs/public.md describes the model, and the sources [log], [ALCF], [Golden] and [SPEC].
simulation:
  seed: 0
  start: "2025-06-02T08:00:00-05:00"
  timezone: America/Chicago
  jobs: 3  # Each needs its line under `logs`.
  idle_s: 900
  pause_s: 300
  job:
    batch: 99  # [log]
    steps: 1600  # [log]
    checkpoint_step: 800  # assumed
    evaluation_steps: 200  # assumed
    log_steps: 50  # assumed
    lengths:  # Every spread is assumed.
      setup: {seconds: 1.5, spread: 0.1}  # [log]
      checkpoint: {seconds: 468, spread: 0.1}  # [log]
      queue: {seconds: 821, spread: 0.5}  # [log]
      job_start: {seconds: 50, spread: 0.3}  # [log]
      compile: {seconds: 2047, spread: 0.05}  # [log]
      evaluation_compile: {seconds: 300, spread: 0.05}  # assumed
      weights: {seconds: 87, spread: 0.1}  # [log]
      programming: {seconds: 85, spread: 0.1}  # [log]
      priming: {seconds: 0.05, spread: 0.1}  # [log]
      train_step: {seconds: 4.84, spread: 0.005}  # [log]
      evaluation_step: {seconds: 1.61, spread: 0.005}  # assumed: a forward pass is a third of a step
      between: {seconds: 28, spread: 0.3}  # [log]: the mean of 20, 47 and 17 s
  swing: 0.2  # assumed
  swing_s: 30  # assumed
  subsystems:
    accelerator:
      feeds: 9  # [Golden]: the PDUs of a CS-3
      idle_w: 18400  # [Golden]: 80% of the rating, on a CS-3
      busy_w: 23000  # the rating of a CS-2 and a CS-3
      activity: {programming: 0.1, train: 1, evaluate: 1}  # assumed; [Golden] has 100% for inference
      noise_w: 50  # assumed
      sensor:  # assumed, but for the 10 W steps of an APC rack PDU
        {format: csv, period_s: 5, window_s: 5, gain_error: 0.01, resolution_w: 10, dropouts: 0.001, clock_offset_s: 41.5}
    management: &server
      nodes: 1  # assumed
      idle_w: 79.5  # [SPEC]
      busy_w: 231  # [SPEC]
      activity: {compile: 0.5, weights: 0.2, programming: 0.2, checkpoint: 0.2, train: 0.1, evaluate: 0.1}  # assumed
      noise_w: 3  # assumed
      sensor:  # assumed, but for DCMI's whole watts
        {format: prometheus, period_s: 10, window_s: 1, gain_error: 0.05, resolution_w: 1, dropouts: 0.002}
    worker:
      <<: *server
      nodes: 1  # [ALCF]: 4 for four wafers
      activity: {priming: 0.8, train: 0.4, evaluate: 0.6}  # assumed
      lag_s: -10  # assumed: it reads ahead
    memoryx:
      <<: *server  # assumed to be the same server
      nodes: 6  # [ALCF]: 24 for four wafers
      activity: {weights: 0.5, checkpoint: 0.5, train: 0.7, evaluate: 0.4}  # assumed
      lag_s: 20  # assumed
