rule benchmark:
    """Measure those runs of one benchmark on one platform that have no result yet."""
    localrule: True
    input:
        ancient(invocation.before_benchmark),
    output:
        manifest="results/manifests/benchmark/{platform}/{benchmark}.json",
    log:
        "results/logs/benchmark/{platform}/{benchmark}.log",
    params:
        runs=invocation.runs_fingerprint,
    threads: lambda wildcards: invocation.benchmark_threads(wildcards, workflow.cores)
    conda:
        "../envs/wattathlon.yaml"
    script:
        "../scripts/benchmark.py"
