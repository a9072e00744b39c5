rule consolidate:
    """Turn every recording in results/raw into a NetCDF trace."""
    input:
        invocation.manifests,
        list(invocation.site_manifests),
    output:
        index="results/index/traces.json",
    log:
        "results/logs/consolidate.log",
    params:
        meters=invocation.meters_fingerprint(),
        code=code_fingerprint("record", "host", "readers", "study", "dataset", "workloads/endpoint"),
    conda:
        "../envs/wattathlon.yaml"
    script:
        "../scripts/consolidate.py"
