rule attribute:
    """Split the traces' energy by run, phase and subsystem."""
    input:
        traces=rules.consolidate.output.index,
    output:
        study="results/study.nc",
    log:
        "results/logs/attribute.log",
    params:
        labels=invocation.labels_fingerprint(),
        code=code_fingerprint("attribution", "dataset"),
    threads: workflow.cores
    conda:
        "../envs/wattathlon.yaml"
    script:
        "../scripts/attribute.py"
