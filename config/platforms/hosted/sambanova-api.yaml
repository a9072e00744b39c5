# SambaNova's service, for the workload `endpoint`. Its address and key are in studies/systems.yaml.
description: SambaNova's hosted service, whose energy cannot be read
device: cpu
