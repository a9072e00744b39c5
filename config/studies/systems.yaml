# The questions of John et al. (a wafer-scale system's energy by subsystem) and of Golden et al., "The xPU-athalon",
# on their systems. accelerators.yaml has the second's grid for the host that you are on.
# Fill in the platforms that you have, and each line marked FILL: see docs/systems.md. Then name them:
#   wattathlon run --study config/studies/systems.yaml --platform h100 --platform cs-3 -n
title: Whole systems compared on energy, inference and primitives
repeats: 3
platforms:
  - h100
  - a100
  - mi300x
  - gaudi
  - tpu-v5e
  - cs-2
  - cs-3
  - sambanova
  - groq
  - ../platforms/hosted/cerebras-api.yaml
  - ../platforms/hosted/sambanova-api.yaml
  - ../platforms/hosted/groq-api.yaml

measure:
  min_phase_s: 5
  warm_until_steady: true
  settle_s: 300  # Telemetry comes afterwards, so idle cannot watch it, and waits this long first.

benchmarks:
  idle:  # The system must be yours meanwhile.
    workload: idle
    platforms: [h100, a100, mi300x, gaudi, cs-2, cs-3, sambanova, groq]
    repeats: 1
    grid: {duration_s: 600}

  pretrain:
    workload: command
    platforms: [cs-2, cs-3]
    # FILL: a params file in the platform's `workdir`. A new model folder keeps a repeat from loading a checkpoint.
    command: >-
      sh -c 'exec cszoo fit "$1" --model_dir "$(mktemp -d "$PWD/model.XXXXXX")"' sh {model}.yaml
    phases: cerebras
    grid:
      model: llama-2-7b

  inference:
    workload: llm
    platforms: &gpus [h100, a100, mi300x]  # Add gaudi if it runs in eager mode.
    grid:
      model: [llama-3.1-8b, llama-3.1-70b]
      precision: bfloat16
      batch_size: [1, 16, 128]
      prompt_tokens: [1024, 8192, 130944]  # With the output, the last fills a context of 128K.
      output_tokens: 128
      tensor_parallel: [1, 4, 8]
      idle: true

  compiling:
    workload: llm
    platforms: *gpus
    grid:
      model: llama-3.1-8b
      precision: bfloat16
      prompt_tokens: 1024
      output_tokens: 128
      compile: [cold, true]

  serving:
    workload: endpoint
    platforms: &pytorch [h100, a100, mi300x, gaudi, tpu-v5e]
    grid:
      <<: &requests
        model: llama-3.1-8b
        prompt_tokens: 1024
        output_tokens: 128
        concurrency: [1, 16]
      engine: vllm
      precision: bfloat16
      # FILL: the model's folder. The platform needs its vendor's build of vLLM.
      server: >-
        vllm serve /data.example/{model} --served-model-name {model} --dtype {precision} --max-model-len 2048
        --host 127.0.0.1 --port {port}
      url: http://127.0.0.1:{port}/v1
      start_s: 1800

  # These cost money, and give times but no energy. For a server at your site, see docs/systems.md.
  hosted:
    workload: endpoint
    platforms: [cerebras-api, sambanova-api, groq-api]
    grid: *requests
    on_platform:  # FILL: each `served_model`, as that service spells it
      cerebras-api:
        engine: cerebras
        url: https://cerebras.example/v1  # FILL: https://api.cerebras.ai/v1
        served_model: model.example
        # api_key_env: CEREBRAS_API_KEY  # FILL
      sambanova-api:
        engine: sambanova
        url: https://sambanova.example/v1  # FILL: https://api.sambanova.ai/v1
        served_model: model.example
        # api_key_env: SAMBANOVA_API_KEY  # FILL
      groq-api:
        engine: groq
        url: https://groq.example/v1  # FILL: https://api.groq.com/openai/v1
        served_model: model.example
        # api_key_env: GROQ_API_KEY  # FILL

  primitives:
    workload: primitive
    platforms: *pytorch
    grid:
      model: [llama-3.1-8b, llama-3.1-70b]
      precision: bfloat16
      operation: [mm, sdpa, mul, rsqrt, silu, sin]
      batch_size: [1, 16]
      sequence_tokens: [128, 1024, 8192]

  # Each iteration crosses PCIe, which those of `primitives` do not.
  primitives-groq:
    workload: command
    platforms: [groq]
    command: >-
      python3 config/jobs/groq_primitive.py {operation} --tokens {sequence_tokens} --width {width}
      --seconds {seconds} --seed {seed}
    phases:
      compile: {start: '^Compiling$'}
      warmup: {start: '^Warming up$'}
      compute:
        start: '^Computing$'
        end: '^Computed (?P<iterations>\d+) iterations, (?P<tokens>\d+) tokens, (?P<flops>\d+) FLOPs'
    grid:
      operation: [mm, rsqrt, silu, sin]
      sequence_tokens: [128, 1024]
      width: 4096
      seconds: 300  # Many samples of a PDU.

  communication:
    workload: collective
    platforms: *gpus
    grid:
      operation: [point_to_point, all_reduce, host_to_device]
      message_bytes: [65536, 1048576, 16777216, 268435456, 1073741824]
