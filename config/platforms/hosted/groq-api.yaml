# Groq's service, for the workload `endpoint`. Its address and key are in studies/systems.yaml.
description: Groq's hosted service, whose energy cannot be read
device: cpu
