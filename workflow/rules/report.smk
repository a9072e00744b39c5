rule report:
    """Put the findings, the figures and the runs on one page, and write the tables in LaTeX."""
    input:
        tables=rules.analyse.output.index,
        figures=rules.figures.output.index,
    output:
        page=report("results/report.html", caption="../report/page.rst", category="Results"),
        index="results/index/latex.json",
    log:
        "results/logs/report.log",
    params:
        labels=invocation.labels_fingerprint(),
        wording=invocation.wording_fingerprint(),
        code=code_fingerprint("report", "analysis", "attribution"),
    conda:
        "../envs/wattathlon.yaml"
    script:
        "../scripts/report.py"
