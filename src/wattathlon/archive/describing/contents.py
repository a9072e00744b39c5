"""What a derived study folder really holds, read once for everything that describes it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from wattathlon.analysis.grades import Grades
from wattathlon.archive.layout import STUDY_NC
from wattathlon.attribution.labels import SETUP
from wattathlon.attribution.tree import ABSENT, MISSING, STRONGEST_FIRST
from wattathlon.dataset.netcdf import refuse_newer
from wattathlon.dataset.trace import read_recording, trace_path
from wattathlon.pipeline.request import RAW
from wattathlon.pipeline.stages import TABLES, TRACES
from wattathlon.readers.recording import WALL_CLOCK, Recording
from wattathlon.record.format import find_recordings, read_header
from wattathlon.study.datasets import Credit
from wattathlon.study.discovery import credits_for
from wattathlon.study.plan import Plan


@dataclass(frozen=True)
class Contents:
    """Paths are from `folder`."""

    folder: Path
    plan: Plan
    dataset: xr.Dataset
    headers: dict[Path, dict[str, Any]]
    recordings: dict[str, Recording]
    """By id, as their traces have them."""

    @classmethod
    def of(cls, folder: Path, plan: Plan) -> "Contents":
        refuse_newer(folder / STUDY_NC)
        headers = {path.relative_to(folder): read_header(path) for path in find_recordings(folder / RAW)}
        recordings = {one.id: one for one in map(read_recording, sorted((folder / TRACES).glob("*.nc")))}
        return cls(folder, plan, xr.load_dataset(folder / STUDY_NC, decode_timedelta=False), headers, recordings)

    def trace_of(self, recording_id: str) -> Path:
        return trace_path(TRACES, recording_id)

    def has_table(self, kind: str) -> bool:
        return any(path.name.partition(".")[0] == kind for path in (self.folder / TABLES).glob("*.csv"))

    @cached_property
    def attempts(self) -> xr.Dataset:
        return self.dataset.isel(run=self.dataset.status.values != SETUP)

    @cached_property
    def counted(self) -> xr.Dataset:
        return self.attempts.isel(run=self.attempts.counted.values)

    @cached_property
    def grades(self) -> Grades:
        return Grades.read(self.folder / TABLES)

    @cached_property
    def credits(self) -> list[Credit]:
        return credits_for(self.plan, {one.platform for one in self.recordings.values()})

    def files_of(self, credit: Credit) -> list[Path]:
        """List the recordings that hold a credit's data, then their traces."""
        own = [name for name, one in self.recordings.items() if one.platform in credit.platforms]
        return [*(path for path, header in self.headers.items() if header["id"] in own), *map(self.trace_of, own)]

    @cached_property
    def days(self) -> list[str]:
        """The first and the last day of the runs, in UTC. A simulation's dates are made up."""
        real = [one for one in self.recordings.values() if one.attempts and not is_simulated(one)]
        real = [one for one in real if one.clock == WALL_CLOCK]
        edges_ns = [edge_ns for one in real for edge_ns in (one.start_ns, one.end_ns)]
        return [_day(min(edges_ns)), _day(max(edges_ns))] if edges_ns else []

    @property
    def date(self) -> str | None:
        """The study's own, or the day on which its newest recording was begun or imported."""
        made_ns = [one["unix_ns"] for one in self.headers.values() if one["kind"] != "telemetry" and "unix_ns" in one]
        return self.plan.study.date or max([*map(_day, made_ns), *self.days], default=None)


def bases_of(runs: xr.Dataset) -> list[str]:
    """List the bases of the energies that enter these runs' totals, the strongest first."""
    found = set(runs.basis.values.ravel().tolist()) - {ABSENT, MISSING}
    return sorted(found, key=STRONGEST_FIRST.index)


def is_simulated(recording: Recording) -> bool:
    return any(meter.basis == "simulated" for meter in recording.meters)


def _day(time_ns: int) -> str:
    return str(np.datetime64(time_ns, "ns").astype("datetime64[D]"))
