"""C4: how much faster do more devices train, with the batch of each one fixed (weak) or that of all (strong)?"""

import numpy as np
import pandas as pd

from wattathlon.analysis.points import timed, valued
from wattathlon.analysis.table import Findings, Row
from wattathlon.analysis.training_curves import curve_name, curves, with_drawn
from wattathlon.analysis.training_points import ENERGY, LABELS, THROUGHPUT, Trained
from wattathlon.attribution.estimate import Estimate

WEAK, STRONG = "weak", "strong"
MIXED = "mixed layouts"
WAYS = {
    WEAK: {"more replicas": ["micro_batch", "accumulation", "devices_per_replica"]},
    STRONG: {
        "smaller micro-batch": ["global_batch", "accumulation", "devices_per_replica"],
        "less accumulation": ["global_batch", "micro_batch", "devices_per_replica"],
        "more devices a replica": ["global_batch", "micro_batch", "replicas"],
        MIXED: ["global_batch"],
    },
}
NO_SCALING = "no two device counts ran with the same micro-batch or the same global batch. Give `replicas` a list"
CAPTION = (
    "Weak scaling holds each replica's micro-batch and accumulation fixed, and strong scaling the global batch. "
    "Speed-up is throughput over that at n0, the fewest devices that ran, and efficiency is speed-up times n0/n. "
    "Error bars are 95% intervals from the spread over repeats."
)


def findings(trained: Trained) -> Findings:
    found = Findings(notes=dict.fromkeys(trained.points.system, NO_SCALING))
    frames = [with_drawn(own) for kind in WAYS if (own := _curves_of(trained.points, kind))]
    if not frames:
        return found
    frame = pd.concat(frames, ignore_index=True)
    answered = frame.system[(frame.devices > frame.base_devices) & (frame.runs > 0)]
    found.notes |= dict.fromkeys(answered, "")
    title = f"{' and '.join(frame.scaling.unique()).capitalize()} scaling of {{model}}"
    found.add(trained.table("scaling", frame, title, CAPTION, draw=not answered.empty), answered)
    return found


def _curves_of(points: pd.DataFrame, kind: str) -> list[pd.DataFrame]:
    listed = curves(points.dropna(subset="micro_batch"), ["devices"], WAYS[kind], ["device_iterations"])
    # Only where nodes differ may a curve have two points at one count, or it would join unlike layouts.
    return [_with_speed_up(own, kind, way) for way, own in listed if not own.duplicated(["devices", "nodes"]).any()]


def _with_speed_up(own: pd.DataFrame, kind: str, way: str) -> pd.DataFrame:
    name = curve_name(own, ["accumulation", "devices_per_replica", "device_iterations"])
    name += f", {way}" if way == MIXED else ""
    rows = own.to_dict("records")
    base = next((row for row in rows if row["runs"]), {**rows[0], "devices": np.nan})
    labels = own.assign(scaling=kind, curve=name, by=way)[
        [*LABELS[:2], "scaling", "curve", "by", *LABELS[2:], *THROUGHPUT]
    ]
    return labels.join(pd.DataFrame([_against(row, base) for row in rows], own.index)).join(own[ENERGY])


def _against(row: Row, base: Row) -> Row:
    speed_up, ideal, runs = (
        row["speed"] / base["speed"],
        row["devices"] / base["devices"],
        min(row["runs"], base["runs"]),
    )
    is_alike = (row["scope"], row["basis"]) == (base["scope"], base["basis"])
    return {
        "base_devices": base["devices"],
        "ideal_speed_up": ideal,
        **timed(speed_up, "speed_up", runs),
        **timed(speed_up / ideal, "efficiency", runs),
        **valued(row["cost"] / base["cost"] if is_alike else Estimate(np.nan), "energy_ratio"),
    }
