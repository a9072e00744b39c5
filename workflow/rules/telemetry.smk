rule telemetry:
    """Import the logs that a platform lists for one benchmark or, as `site.pull`, get its site telemetry."""
    localrule: True
    input:
        invocation.before_telemetry,
    output:
        manifest="results/manifests/telemetry/{platform}/{benchmark}.json",
    log:
        "results/logs/telemetry/{platform}/{benchmark}.log",
    params:
        runs=invocation.runs_fingerprint,
    conda:
        "../envs/wattathlon.yaml"
    script:
        "../scripts/telemetry.py"
