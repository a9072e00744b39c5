# Runs the derived rules as Slurm jobs: wattathlon run -- --profile profiles/slurm
# It needs the extra `slurm`, and a study folder and a Python that the compute nodes see.
# Benchmarks are not affected: each platform file says how it is launched.
executor: slurm
jobs: 4
latency-wait: 60
default-resources:
  runtime: 60
  mem_mb: 4000
  # slurm_partition: PARTITION
  # slurm_account: ACCOUNT
set-threads:
  attribute: 2
  figures: 2
