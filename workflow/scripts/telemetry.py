from wattathlon.pipeline import measuring
from wattathlon.pipeline.job import job

with job(snakemake.config, snakemake.log[0]) as invocation:
    measuring.telemetry(invocation, snakemake.output.manifest)
