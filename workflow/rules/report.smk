rule report:
    """Put the figures, their numbers and all warnings on one page."""
    input:
        tables=rules.analyse.output.index,
        figures=rules.figures.output.index,
    output:
        page="results/report.html",
    log:
        "results/logs/report.log",
    params:
        labels=invocation.labels_fingerprint(),
        wording=invocation.wording_fingerprint(),
        code=code_fingerprint("report", "analysis", "attribution", "archive/describing"),
    conda:
        "../envs/wattathlon.yaml"
    script:
        "../scripts/report.py"
