from wattathlon.pipeline.handover import perform

perform(snakemake, "figures", snakemake.input.tables, snakemake.output.index, snakemake.threads)
