usage:
  mandatory-flags:
    desc: >-
      The Snakefile imports the Python package of this repository. Install it with pip into the environment that has
      Snakemake, with the extra `workloads` if the study runs PyTorch.
  software-stack-deployment:
    conda: false
    apptainer: false
    apptainer+conda: false
  report: true
