"""What a user can say about a file that does not explain itself."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from wattathlon.readers.phase_pattern import PhasePattern
from wattathlon.readers.results_mapping import Summary
from wattathlon.record.units import split_unit
from wattathlon.schema import Count, Name, Names, Number, Positive, Section, seconds_between


def _checked_unit(text: str) -> str:
    factor, unit = split_unit(text)
    return unit if factor == 1 else f"{factor!r} {unit}"


def _as_cells(given: Any) -> list[Any]:
    return [str(one) if isinstance(one, bool) else one for one in (given if isinstance(given, list) else [given])]


Unit = Annotated[str, AfterValidator(_checked_unit)]
Cells = Annotated[Names, BeforeValidator(_as_cells)]


class Layout(Section):
    """Most keys are also options of `wattathlon energy`. Each is needed only where an error asks for it."""

    format: Name | None = None
    """The log's format, in place of detecting it."""
    columns: dict[Name, Name] = {}
    """Each meter's name and its column. A `*` in the column takes several, and numbers their meters."""
    unit: Unit | None = None
    """The unit of readings that state none: `kW`, `Wh`, `0.01 kW`."""
    units: dict[Name, Unit] = {}
    """The units of single meters or columns."""
    per_row: bool | None = None
    """True where each reading is the energy or the mean power since the row before."""
    time_column: Name | None = None
    """The column that holds the time."""
    time_unit: Literal["s", "ms", "us", "ns", "min", "h", "days"] | None = None
    """For times that are numbers. `days` are a spreadsheet's serial dates."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year, where several fit."""
    time_format: Name | None = None
    """A `strptime` format, for times that are spelled in no usual way."""
    start: Name | None = None
    """When the log's own clock read zero, or the day of the first row of a log that has only times of day."""
    interval_s: Annotated[Positive, seconds_between(1e-9, 1e7)] | None = None
    """The time between samples, for a log with no times."""
    clock_offset_s: Annotated[Number, seconds_between(-2e9, 2e9)] | None = None
    """How far the log's clock is ahead of the workload's. 0 says that they were checked."""
    device_column: Names | None = None
    """In a long table: the columns that name each row's meter."""
    devices: Count | None = None
    """How many devices take turns, in a log with no device column."""
    header: Names | None = None
    """The columns of a file that has no header."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    sheet: Name | None = None
    """The sheet to read, in a workbook with several."""
    where: dict[Name, Cells] = {}
    """Takes only the rows that have this text in this column, or one of a list."""
    phase_columns: dict[Literal["phase", "start", "end", "duration"], Name] = {}
    """For a table of phases: its columns, where their names do not tell."""
    hold_ends_s: Positive | None = None
    """For MLPerf Training: a node's first and last readings stand for up to this long, out to `run_start` and
    `run_stop`, with a warning. Without it, time beyond a log's ends is missing."""
    scaling_factor: Positive | None = None
    """For one run of MLPerf Training: the factor in its system's `scaling.json`, for the energy to train. Without it
    the table uses 1, and says so."""
    phases: dict[Name, PhasePattern] = {}
    """For any text log: the lines at which each phase begins and ends."""
    summary: Summary | None = None
    """For a table of results with a row for each run: what its columns mean."""

    def plain(self) -> "Layout":
        """Return these keys alone, without those of the entry that holds them."""
        return Layout(**self.model_dump(include=set(Layout.model_fields), exclude_defaults=True))


PLAIN = Layout()
FLAGS = {"interval_s": "--interval", "clock_offset_s": "--clock-offset", "columns": "--column", "units": "--unit"}
NO_FLAG = ("where", "phase_columns", "summary")


def option(key: str) -> str:
    """Name a key in both its forms, for an error's remedy."""
    if key in NO_FLAG:
        return f"`{key}`"
    return f"{FLAGS.get(key, '--' + key.replace('_', '-'))} (`{key}` in a platform file)"
