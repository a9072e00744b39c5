from wattathlon.pipeline.handover import perform

perform(snakemake, "report", snakemake.input.tables, snakemake.output.page, snakemake.output.index)
