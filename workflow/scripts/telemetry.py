from wattathlon.pipeline.handover import perform

perform(snakemake, "telemetry", snakemake.output.manifest)
