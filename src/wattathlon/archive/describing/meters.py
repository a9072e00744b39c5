"""The meters that a platform's runs really had, in words."""

from dataclasses import dataclass, field
from itertools import pairwise

import netCDF4
import numpy as np
import xarray as xr

from wattathlon.archive.describing.contents import Contents
from wattathlon.archive.describing.wording import counted, listed, spanned
from wattathlon.attribution.tree import ABSENT, MISSING
from wattathlon.attribution.uncertainty import accuracy_of
from wattathlon.readers import results_mapping
from wattathlon.readers.recording import NO_CLOCK, Recording
from wattathlon.record.meter import Meter
from wattathlon.study.spec import CONSTANT

GAUGE, COUNTER, WINDOWS, MODEL = "power gauge", "energy counter", "windowed meter", "model of CPU time"
STATED, TABLED = "constant", "tabulated figure"
QUANTITIES = {"power": GAUGE, "energy": COUNTER, "window_power": WINDOWS, "window_energy": WINDOWS, "cpu_time": MODEL}
CHECK = "check"


@dataclass(frozen=True, order=True)
class Kind:
    """What meters must share to be described together."""

    is_check: bool
    subsystem: str
    noun: str
    source: str
    basis: str
    current: str


@dataclass
class Used:
    meters: dict[str, set[Meter]] = field(default_factory=dict)
    """By recording."""
    steps_s: list[float] = field(default_factory=list)


def meters_of(contents: Contents, runs: xr.Dataset) -> dict[Kind, Used]:
    found: dict[Kind, Used] = {}
    columns = {name: index for index, name in enumerate(runs.meter.values.tolist())}
    read = ~np.isin(runs.meter_basis.values, [ABSENT, MISSING])
    for name in sorted(set(runs.recording.values.tolist())):
        recording, rows = contents.recordings[name], runs.recording.values == name
        for meter, step_s in zip(recording.meters, _steps_s(contents, recording), strict=True):
            if meter.name not in columns:
                continue
            roles = set(runs.meter_role.values[rows, columns[meter.name]].tolist()) - {ABSENT}
            basis = meter.basis if read[rows, :, columns[meter.name]].any() else MISSING
            kind = Kind(roles <= {CHECK}, meter.subsystem, _noun(meter, recording), meter.source, basis, meter.current)
            used = found.setdefault(kind, Used())
            used.meters.setdefault(name, set()).add(meter)
            used.steps_s += [step_s] if step_s > 0 and kind.noun != STATED else []
    return dict(sorted(found.items()))


def _noun(meter: Meter, recording: Recording) -> str:
    if recording.format == results_mapping.FORMAT:
        return TABLED
    return STATED if meter.source == CONSTANT or meter.basis == "declared" else QUANTITIES[meter.quantity]


def _steps_s(contents: Contents, recording: Recording) -> list[float]:
    """Give each meter's median time between reads, which need not be what was asked for."""
    steps_s = []
    with netCDF4.Dataset(contents.folder / contents.trace_of(recording.id)) as trace:
        trace.set_auto_maskandscale(False)
        ends = np.cumsum([0, *trace["row_size"][: len(recording.meters)]])
        for first, end in pairwise(ends):
            steps_ns = np.diff(np.unique(trace["time"][first:end]))
            steps_s.append(float(np.median(steps_ns)) / 1e9 if steps_ns.size and recording.clock != NO_CLOCK else 0.0)
    return steps_s


def sentences(found: dict[Kind, Used]) -> list[str]:
    counting, checking = ([_words(*one) for one in found.items() if one[0].is_check is own] for own in (False, True))
    said = [f"Its energy came from {'; '.join(counting)}." if counting else "No meter was counted."]
    return said + [f"Also read, but in no total: {'; '.join(checking)}."] * bool(checking)


def _words(kind: Kind, used: Used) -> str:
    counts = [len(own) for own in used.meters.values()]
    meters = [meter for own in used.meters.values() for meter in own]
    noun = counted(max(counts), kind.noun) if kind.noun != MODEL else f"a {MODEL}"
    details = ["no readings" if kind.basis == MISSING else kind.basis]
    details += [f"source {kind.source}"] * (kind.noun in (GAUGE, COUNTER, WINDOWS)) + ["AC"] * (kind.current == "AC")
    if used.steps_s:
        details.append(f"read every {spanned(used.steps_s, 2)} s")
    if kind.noun == MODEL:
        idle, busy = (spanned(getattr(one, f"{state}_w_per_cpu") or 0 for one in meters) for state in ("idle", "busy"))
        details.append(f"{idle} W for an idle logical CPU and {busy} W for a busy one")
    if kind.basis != MISSING:
        origin = listed(sorted({"stated" if one.accuracy else "assumed" for one in meters}), "or")
        details.append(f"{origin} accuracy {spanned(100 * accuracy_of(one) for one in meters)}%")
    details += ["shared with other work"] * any(one.shared for one in meters)
    return (
        f"{'up to ' * (len(set(counts)) > 1 and kind.noun != MODEL)}{noun} for {kind.subsystem} ({', '.join(details)})"
    )
