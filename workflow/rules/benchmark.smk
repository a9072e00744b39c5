rule benchmark:
    """Measure those runs of one benchmark on one platform that have no result yet."""
    output:
        manifest="results/manifests/benchmark/{platform}/{benchmark}.json",
    log:
        "results/logs/benchmark/{platform}/{benchmark}.log",
    params:
        runs=invocation.runs_fingerprint,
    threads: workflow.cores  # So that no other job runs beside it.
    conda:
        "../envs/wattathlon.yaml"
    script:
        "../scripts/benchmark.py"
