"""How long does a user's command take from start to end, where several platforms ran it?"""

import pandas as pd

from wattathlon.analysis.parameters import points_of
from wattathlon.analysis.points import mean_of, timed
from wattathlon.analysis.results import Benchmark
from wattathlon.analysis.table import Row, Table
from wattathlon.attribution.estimate import Estimate
from wattathlon.record.format import COMPLETE

KIND = "run_time"
ALIKE = ["point", "time_basis"]


def tables(benchmark: Benchmark) -> list[Table]:
    """A built-in workload loops for as long as the meters need, and two logs need not hold the same work."""
    runs = benchmark.runs[(benchmark.runs.workload == "command") & (benchmark.runs.status == COMPLETE)]
    if runs.system.nunique() < 2:
        return []
    runs = runs.assign(point=points_of(runs), duration_s=runs.run.map(benchmark.phases.groupby("run").duration_s.sum()))
    runs = runs[runs.duration_s > 0]
    if not (runs.groupby(ALIKE).system.nunique() > 1).any():
        return []
    rows: list[Row] = []
    for _, own in runs.groupby(["system", *ALIKE], sort=False):
        mean = mean_of([Estimate(seconds) for seconds in own.duration_s], own)
        shared = {**timed(mean.estimate, "mean_duration_s", mean.runs), "runs": mean.runs}
        rows += [row | shared for row in own[["system", *ALIKE, "run", "duration_s"]].to_dict("records")]
    title = f"Time of a whole run of {benchmark.name}"
    caption = "Means of the complete repeats, without waiting phases. An interval holds only the spread over repeats."
    return [Table(benchmark.table_name(KIND), pd.DataFrame(rows), title, caption, benchmark=benchmark.name)]
