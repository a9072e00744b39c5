"""Training points that differ in one thing only, and so lie on a curve."""

from collections.abc import Iterator

import pandas as pd

from wattathlon.analysis.training_points import JOB, best_of_each

WORDS = {
    "micro_batch": "micro-batch {}",
    "global_batch": "global batch {}",
    "accumulation": "accumulation {}",
    "devices": "{} device{}",
    "devices_per_replica": "{} device{} a replica",
    "device_iterations": "{} device iteration{}",
    "nodes": "{} node{}",
}
MOST_CURVES = 8


def in_words(name: str, value: float) -> str:
    return "" if pd.isna(value) else WORDS[name].format(f"{value:,.12g}", "" if value == 1 else "s")


def curves(
    points: pd.DataFrame, along: list[str], ways: dict[str, list[str]], same: list[str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each curve with the name of its way, which lists what is held fixed besides `same`.

    A full grid can be cut in many ways, so a later way gives a curve only if that has a point that is on none yet.
    """
    used: set[object] = set()
    for way, held in ways.items():
        earlier = set(used)
        for _, own in points.groupby([*JOB, *same, *held], dropna=False):
            is_new = own.index.difference(list(earlier)).size if held else earlier.isdisjoint(own.index)
            if is_new and len(own[along].dropna().drop_duplicates()) > 1:
                used.update(own.index)
                yield way, own.sort_values([*along, "nodes"], kind="stable")


def curve_name(own: pd.DataFrame, counts: list[str]) -> str:
    """Name a curve by what it holds fixed: either batch, and those of `counts` that are not 1."""
    names = [*(name for name in counts if (own[name] != 1).any()), "micro_batch", "global_batch"]
    return ", ".join(in_words(name, own[name].iloc[0]) for name in names if own[name].nunique() == 1)


def with_drawn(found: list[pd.DataFrame]) -> pd.DataFrame:
    """Join the curves, and mark those that a figure has room for: of each system the longest, then the fastest."""
    heads = pd.DataFrame(
        {"system": own.system.iloc[0], "ran": (own.runs > 0).sum(), "fastest": own.samples_per_s.max()} for own in found
    )
    drawn = best_of_each(heads.ran + heads.fastest.rank(pct=True).fillna(0) / 2, [heads.system], MOST_CURVES)
    return pd.concat([own.assign(drawn=kept) for own, kept in zip(found, drawn, strict=True)], ignore_index=True)
