from wattathlon.pipeline import stages
from wattathlon.pipeline.job import job

with job(snakemake.config, snakemake.log[0], "Writing the tables") as invocation:
    stages.analyse(invocation, snakemake.input.study, snakemake.output.index)
