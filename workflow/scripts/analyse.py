from wattathlon.pipeline.handover import perform

perform(snakemake, "analyse", snakemake.input.study, snakemake.output.index)
