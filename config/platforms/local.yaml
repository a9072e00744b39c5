description: The machine that runs the workflow
launcher: local
device: auto  # The accelerator if PyTorch finds one, else the CPU.

# Every readable NVML, RAPL and hwmon sensor is recorded. `meters` adds what only you know about them:
# meters:
#   gpu0: {accuracy: 0.05}
#   supply: {source: hwmon, sensor: "*.power1", subsystem: node, counted: true, current: AC}
