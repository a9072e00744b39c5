# Published results, downloaded by pinned URL and checksum. See docs/public.md.
title: LLM inference on eight accelerators
description: >-
  The results of LLM-Inference-Bench, as summaries with no traces. They show the engines of 2024, mostly in single
  runs. Only the three NVIDIA devices have power.
# To use no network, name a folder that holds the files, here or with WATTATHLON_DATA=DIR.
# data_folder: ../../data
platforms:
  - ../platforms/llm-inference-bench/h100.yaml
  - ../platforms/llm-inference-bench/a100.yaml
  - ../platforms/llm-inference-bench/gh200.yaml
  - ../platforms/llm-inference-bench/mi250.yaml
  - ../platforms/llm-inference-bench/mi300x.yaml
  - ../platforms/llm-inference-bench/gaudi2.yaml
  - ../platforms/llm-inference-bench/max1550.yaml
  - ../platforms/llm-inference-bench/sn40l.yaml
# Fits each device to these runs, and shows its error on models that were left out.
projection:
  accelerators: [a100-40-sxm, h100-sxm, gh200, mi250x, mi300x, gaudi2, max-1550, sn40l]
  prompt_tokens: [128, 2048]
  max_devices: 8
analysis:
  reference_platform: h100
