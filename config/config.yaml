# The default study: seeded random weights, no download, a few minutes on two cores.
title: Default study
seed: 0
repeats: 3
platforms: [local, wafer-simulated]

measure:
  warmup_s: 0.3
  min_phase_s: 1
  max_phase_s: 3

benchmarks:
  idle:
    workload: idle
    grid:
      duration_s: 3

  llm:
    workload: llm
    grid:
      model: llama-tiny
      batch_size: [1, 4, 16]
      prompt_tokens: 64
      output_tokens: 16
    on_accelerator:
      model: llama-400m
      precision: float16
      prompt_tokens: 512
      output_tokens: 32

  training:
    workload: training
    grid:
      model: resnet-tiny
      batch_size: [8, 32, 128]
    on_accelerator:
      model: resnet-18
      precision: float16

  # With `training`, this gives weak scaling from one process to two. One accelerator alone leaves it unsupported.
  scaling:
    workload: training
    repeats: 2
    grid:
      model: resnet-tiny
      batch_size: 32
      replicas: 2
    on_accelerator:
      model: resnet-18
      precision: float16

  # aot_eager traces the model and builds no code, so it needs no C++ compiler and takes seconds.
  compiled:
    workload: llm
    repeats: 1
    grid:
      model: llama-tiny
      layers: 1
      prompt_tokens: 64
      compile: true
      compiler: aot_eager

  primitive:
    workload: primitive
    repeats: 2
    grid:
      model: llama-tiny
      operation: [mm, sdpa, mul, rsqrt, silu, sin]
    on_accelerator:
      model: llama-3.1-8b
      precision: float16
      sequence_tokens: 2048

  collective:
    workload: collective
    repeats: 1
    grid:
      operation: all_reduce
      message_bytes: [65536, 524288, 4194304, 16777216]

# Devices that are known only from their datasheets.
projection:
  models: llama-3.1-70b
