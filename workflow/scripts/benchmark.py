from wattathlon.pipeline import measuring
from wattathlon.pipeline.job import job

with job(snakemake.config, snakemake.log[0], measuring=True) as invocation:
    measuring.benchmark(invocation, snakemake.output.manifest)
