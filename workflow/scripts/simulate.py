from wattathlon.pipeline.handover import perform

perform(snakemake, "simulate", snakemake.output.manifest)
