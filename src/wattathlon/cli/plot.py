"""`wattathlon energy --plot`."""

import shutil
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from wattathlon.analysis.table import Table
from wattathlon.analysis.timeline import power_in_bins
from wattathlon.analysis.traces import Power
from wattathlon.dataset.trace import Trace, trace_path, write_trace
from wattathlon.errors import InputError
from wattathlon.figures import draw

SUFFIXES = (".pdf", ".png")


def check_plot(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"--plot: {path} is no name for a figure. End it in {' or '.join(SUFFIXES)}.")
    if not path.parent.is_dir():
        raise InputError(f"--plot: there is no folder {path.parent}. Make it, or name another.")


def plot_traces(traces: Mapping[Path, Trace], path: Path) -> None:
    """Inputs from separate stretches of time get a file each, numbered from the second on."""
    drawn = 0
    with tempfile.TemporaryDirectory(prefix="wattathlon-") as scratch:
        for number, (source, trace) in enumerate(traces.items()):
            name, folder = str(number), Path(scratch)
            write_trace(replace(trace, recording=replace(trace.recording, id=name)), trace_path(folder, name))
            frame, meters = power_in_bins(Power(folder, name), ["accelerator"])
            if frame.empty:
                continue
            title = f"power from {', '.join(meters) if len(meters) <= 3 else f'{len(meters)} meters'}"
            draw(Table(name, frame, title, figure="timeline", benchmark=source.resolve().name), folder)
            drawn += 1
            target = path.with_stem(f"{path.stem}-{drawn}") if drawn > 1 else path
            shutil.copyfile(folder / f"{name}{path.suffix.lower()}", target)
            print(f"Timeline: {target}", file=sys.stderr)
    if not drawn:
        raise InputError("--plot: there is no power against time to draw. Name a recording or a power log.")
