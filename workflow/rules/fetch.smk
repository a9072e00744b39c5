rule fetch:
    """Get the pinned files that a platform has yet to import, by URL or from a local folder, and check each."""
    localrule: True
    output:
        manifest="results/manifests/fetch/{platform}.json",
    log:
        "results/logs/fetch/{platform}.log",
    conda:
        "../envs/wattathlon.yaml"
    script:
        "../scripts/fetch.py"
