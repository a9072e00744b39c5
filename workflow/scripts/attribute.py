from wattathlon.pipeline.handover import perform

perform(snakemake, "attribute", snakemake.input.traces, snakemake.output.study, snakemake.threads)
