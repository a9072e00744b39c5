"""Projected requests in the form of `llm_points`, so that the same maps can be drawn from them."""

from collections.abc import Iterator
from dataclasses import replace
from math import nan
from typing import Any

import pandas as pd

from wattathlon.analysis import winners
from wattathlon.analysis.bases import PROJECTED
from wattathlon.analysis.llm_cells import TIE_MARGIN
from wattathlon.analysis.llm_points import ENERGIES, TIMES
from wattathlon.analysis.projected_cells import PROJECTION, Cell, least, projection_table
from wattathlon.analysis.table import Table
from wattathlon.record.format import COMPLETE

VALUES = [*TIMES, *ENERGIES]
OF_A_DEVICE = ["conversion", "peaks", "accounting", "calibrated", "fitted_to", "loose_bound", "lacks", "at_full_power"]


def rows(cell: Cell, precision: str) -> Iterator[dict[str, Any]]:
    """Give the layout that best answers each question, for a whole request with communication exposed."""
    row = {
        **cell.labels,
        "platform": cell.labels["accelerator"],
        **dict.fromkeys(["engine", "shape", "setting", "doubt"], ""),
        "workload": "llm",
        "precision": precision,
        "replicas": 1,
        "sequences": cell.request.batch_size,
        "time_basis": PROJECTED,
        "runs": 0,
        "metered_runs": 0,
        "served_prompt_tokens": cell.request.prompt_tokens,
        "served_output_tokens": cell.request.output_tokens,
        **dict.fromkeys([*cell.degrees([]), *VALUES, *(f"{name}_uncertainty" for name in VALUES)], nan),
    }
    seconds, joules = cell.exposed.whole
    best = {
        winners.FASTEST: least(seconds, joules),
        winners.PER_DEVICE: least(seconds * cell.layouts.devices, seconds),
        winners.CHEAPEST: least(joules, seconds),
    }
    if best[winners.FASTEST] is None:
        yield {**row, "status": cell.why_none, "choice": ""}
    for index in dict.fromkeys(one for one in best.values() if one is not None):
        choice = ", ".join(name for name, one in best.items() if one == index)
        yield {**row, "status": COMPLETE, "choice": choice, **cell.degrees(index), **_values(cell, index)}


def tables(listed: list[dict[str, Any]]) -> list[Table]:
    points = pd.DataFrame(listed)
    devices = points[["system", "accelerator", "scope", *OF_A_DEVICE]].drop_duplicates("system")
    devices = devices.rename(columns={"scope": "power_scope"})
    caption = (
        "Each device enters a cell in the layout that best answers the question, up to `projection.max_devices`, with "
        f"communication exposed. Tokens are input and output. A tie is within {TIE_MARGIN:.0%}. Joules are "
        "ranked only within one power scope. Basis: projected."
    )
    maps = [
        replace(table, frame=table.frame.merge(devices, on="system"), caption=caption, figure="projected_winners")
        for table in winners.tables_of(points, "projected_winners", PROJECTION)
    ]
    return [*maps, projection_table("projected_points", points, "Projected requests in their best layouts", "")]


def _values(cell: Cell, index: int) -> dict[str, float]:
    batch_size, prompt_tokens, output_tokens = cell.request
    prefill, decode, whole = cell.exposed.prefill, cell.exposed.decode, cell.exposed.whole
    return {
        "request_s": whole.seconds[index],
        "first_token_s": prefill.seconds[index],
        "per_token_s": decode.seconds[index] if output_tokens > 1 else nan,
        "tokens_per_s": batch_size * (prompt_tokens + output_tokens) / whole.seconds[index],
        "request_j": whole.joules[index] * cell.factor,
        "prefill_j": prefill.joules[index] * cell.factor,
        "per_token_j": decode.joules[index] * cell.factor if output_tokens > 1 else nan,
    }
