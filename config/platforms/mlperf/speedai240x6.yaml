description: Dell PowerEdge R760xa, 6 Untether AI speedAI240 Slim (v4.1)
logs:
  - path: ${MLPERF_LOGS}/speedai240x6-resnet50/run_1
    benchmark: resnet50
