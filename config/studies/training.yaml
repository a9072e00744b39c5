# The questions of Nasari et al. on GPUs and IPUs: which system suits which training job, by batch and device count.
# Fill in the platforms that you have, and each line marked FILL: see docs/systems.md. Then name them:
#   wattathlon run --study config/studies/training.yaml --platform a100 --platform ipu -n
# `batch_size` is the micro-batch. What does not fit is a result.
title: Training across accelerators
repeats: 3
platforms: [a100, h100, mi300x, gaudi, tpu-v5e, ipu, cs-2, cs-3, sambanova]

measure:
  min_phase_s: 10
  warm_until_steady: true

benchmarks:
  batch-images:
    workload: training
    platforms: &pytorch [a100, h100, mi300x, gaudi, tpu-v5e, ipu]
    grid:
      model: [resnet-50, mobilenet-v2, efficientnet-b0, autoencoder]
      precision: bfloat16
      batch_size: &batches [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
    on_platform:
      # An IPU has no bfloat16, and is called once for many updates.
      ipu: &ipu {precision: float16, device_iterations: 16}

  batch-text:
    workload: training
    platforms: *pytorch
    grid:
      model: [bert-base, gpt2]
      precision: bfloat16
      sequence_tokens: 128
      batch_size: *batches
    on_platform:
      # A pipeline over four IPUs needs a micro-batch for each of its forward and backward stages.
      ipu: {<<: *ipu, devices_per_replica: 4, accumulation: 8}

  weak-scaling:
    workload: training
    platforms: *pytorch
    grid:
      model: resnet-50
      precision: bfloat16
      batch_size: 64
      replicas: [1, 2, 4, 8]
    on_platform:
      a100: &two-nodes {replicas: [1, 2, 4, 8, 16], nodes: [1, 2]}
      h100: *two-nodes
      tpu-v5e: &one-or-all {replicas: [1, 8]}  # A TPU VM works with one of its chips or all.
      ipu: {<<: *ipu, batch_size: 4, accumulation: 16}
    exclude: &whole-nodes
      - {nodes: 1, replicas: 16}
      - {nodes: 2, replicas: [1, 2, 4, 8]}

  strong-scaling:
    workload: training
    platforms: *pytorch
    grid:
      model: resnet-50
      precision: bfloat16
      global_batch: 256
      replicas: [1, 2, 4, 8]
    on_platform:
      a100: *two-nodes
      h100: *two-nodes
      tpu-v5e: *one-or-all
      ipu: {<<: *ipu, accumulation: 32}
    exclude: *whole-nodes

  time-to-target:
    workload: training
    platforms: *pytorch
    grid:
      model: resnet-50
      precision: bfloat16
      data: /data.example/imagenet  # FILL: on the far side. Where it differs, give it under `on_platform`
      global_batch: 512
      replicas: 8
      target_accuracy: 0.5  # FILL: one that your data reaches within max_s
      eval_samples: 8192
      eval_every_samples: 262144
      max_s: 10800
    on_platform:
      ipu: {<<: *ipu, accumulation: 16}

  # Only the vendors' own tools train on the systems below, so their jobs are commands.
  batch-cerebras:
    workload: command
    platforms: [cs-2, cs-3]
    # FILL: a params file for each point in the platform's `workdir`, such as llama-2-7b-64.yaml, with that batch_size
    # and a max_steps that is a multiple of log_steps. A new model folder keeps a repeat from loading a checkpoint.
    command: >-
      sh -c 'exec cszoo fit "$1" --model_dir "$(mktemp -d "$PWD/model.XXXXXX")"' sh {model}-{global_batch}.yaml
    phases: cerebras
    grid:
      model: llama-2-7b
      global_batch: [16, 64, 256, 1024]

  batch-sambanova:
    workload: command
    platforms: [sambanova]
    # FILL: the model's Hugging Face folder, and data from generative_data_prep of this length.
    command: >-
      python3 config/jobs/sambanova_train.py --config /data.example/{model} --data /data.example/tokens
      --batch-size {batch_size} --sequence-tokens {sequence_tokens} --steps {steps}
    phases:
      load: {start: '^Loading model'}
      compile: {start: '^Compiling a PEF'}
      warmup: {start: '^Starting training for epoch'}
      # The first step's line ends the warm-up, so its work is left out.
      train:
        start: '^Epoch .* Step \[1/'
        work: 'Step \[(?!1/).* Samples: (?P<samples>\d+), Tokens: (?P<tokens>\d+)'
      checkpoint: {start: '^Finished training'}
    grid:
      model: llama-2-7b
      sequence_tokens: 4096
      batch_size: [1, 2, 4, 8, 16]
      steps: 100
