from wattathlon.pipeline.handover import perform

perform(snakemake, "consolidate", snakemake.output.index)
