from wattathlon.pipeline import stages
from wattathlon.pipeline.job import job

with job(snakemake.config, snakemake.log[0], "Attributing energy") as invocation:
    stages.attribute(invocation, snakemake.input.traces, snakemake.output.study, snakemake.threads)
