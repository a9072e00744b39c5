from wattathlon.pipeline import stages
from wattathlon.pipeline.job import job

with job(snakemake.config, snakemake.log[0], "Consolidating the recordings") as invocation:
    stages.consolidate(invocation, snakemake.output.index)
