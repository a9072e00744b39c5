"""The runs' verdicts, summed up for each platform and benchmark."""

from typing import Any

import pandas as pd

from wattathlon.attribution.verdict import CHECKS, GRADES, SOUND, describe_level


def summed_up(verdicts: pd.DataFrame, findings: pd.DataFrame) -> list[dict[str, Any]]:
    """Of each check that failed, one finding stands for the rest. The most runs in doubt come first."""
    serious = findings[findings.serious.astype(bool)]
    rows: list[dict[str, Any]] = []
    for (platform, benchmark), own in verdicts[verdicts.counted.astype(bool)].groupby(["platform", "benchmark"]):
        lowest = own.sort_values("level", kind="stable").iloc[0]
        failed = [
            {
                "words": CHECKS[str(check)],
                "runs": same.run.nunique(),
                "text": same.text.iloc[0],
                "remedy": same.remedy.iloc[0],
            }
            for check, same in serious[serious.run.isin(own.run)].groupby("check")
        ]
        rows.append(
            {
                "platform": platform,
                "benchmark": benchmark,
                "grades": {grade: count for grade in GRADES if (count := (own.grade == grade).sum())},
                "failed": failed,
                "level": describe_level(int(lowest.level), [lowest.held_back_by]),
            }
        )
    return sorted(rows, key=lambda row: -sum(n for grade, n in row["grades"].items() if grade != SOUND))
