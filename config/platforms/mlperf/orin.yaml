description: NVIDIA Jetson AGX Orin, MaxQ (v3.0)
logs:
  - path: ${MLPERF_LOGS}/orin-resnet50/run_1
    benchmark: resnet50
