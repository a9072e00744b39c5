from wattathlon.pipeline import stages
from wattathlon.pipeline.job import job

with job(snakemake.config, snakemake.log[0], "Writing the report") as invocation:
    stages.report(invocation, snakemake.input.tables, snakemake.output.page)
