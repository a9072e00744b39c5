# A killed job's manifest or index is made again. Recordings are no job's output, so they are never touched.
rerun-incomplete: true
# The default scheduler starts a solver process, which this small graph does not need.
scheduler: greedy
# Snakemake's lock would outlive a kill. The workflow takes one that does not.
nolock: true
