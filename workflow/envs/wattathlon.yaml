# Only for `snakemake --sdm conda`, with WATTATHLON_CLONE set to the clone's absolute path.
# Otherwise jobs run in the environment that started Snakemake.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint ${WATTATHLON_CLONE}/constraints.txt
      - --editable ${WATTATHLON_CLONE}[workloads]
