from wattathlon.pipeline.handover import perform

perform(snakemake, "fetch", snakemake.output.manifest)
