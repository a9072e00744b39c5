"""NetCDF files that follow CF and ACDD, carry a format version and repeat byte for byte."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr
from numpy.typing import NDArray

import wattathlon
from wattathlon.errors import InputError
from wattathlon.files import replacing

TRACE, STUDY = "wattathlon-trace", "wattathlon-study"
VERSIONS = {TRACE: 2, STUDY: 1}
CONVENTIONS = "CF-1.11, ACDD-1.3"
NO_TIME = np.iinfo(np.int64).min
"""What xarray reads as NaT."""
TIME = {
    "units": "nanoseconds since 1970-01-01 00:00:00",
    "calendar": "proleptic_gregorian",
    "units_metadata": "leap_seconds: none",
    # A `_FillValue` would make xarray turn undecoded times into floats, which step by 256 ns.
    "valid_min": NO_TIME + 1,
}
TRUE_OR_FALSE = {"flag_values": np.array([0, 1], np.int8), "flag_meanings": "false true"}


def texts(values: Iterable[str]) -> NDArray[Any]:
    """Return strings that NetCDF can hold, even if a file name brought in bytes that are not UTF-8."""
    return np.array([_storable(value) for value in values], dtype=str)


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def time_coverage(spans_ns: Iterable[tuple[int, int]]) -> dict[str, str]:
    edges_ns = [int(edge) for span in spans_ns for edge in span]
    if not edges_ns:
        return {}
    first_ns, last_ns = min(edges_ns), max(edges_ns)
    whole_s, rest_ns = divmod(last_ns - first_ns, 10**9)
    return {
        "time_coverage_start": f"{np.datetime64(first_ns, 'ns')}Z",
        "time_coverage_end": f"{np.datetime64(last_ns, 'ns')}Z",
        "time_coverage_duration": f"PT{f'{whole_s}.{rest_ns:09d}'.rstrip('0').rstrip('.')}S",
    }


def classify(dataset: xr.Dataset, values: Collection[str], quality: Collection[str], bases: Iterable[str]) -> None:
    """Say what kind of content each variable is. `values` are measurements only if all their `bases` are."""
    known = sorted(set(bases) - {"absent", "missing"})
    kinds = dict.fromkeys(values, "physicalMeasurement" if known == ["measured"] else "modelResult")
    kinds |= dict.fromkeys(quality, "qualityInformation")
    for name, variable in dataset.variables.items():
        usual = "coordinate" if name in dataset.coords else "auxiliaryInformation"
        variable.attrs["coverage_content_type"] = kinds.get(str(name), usual)
        if variable.dtype == bool:
            variable.attrs |= TRUE_OR_FALSE
    dataset.attrs["comment"] = f"Basis of its power and energy: {', '.join(known) or 'none, as nothing was read'}."


def write_netcdf(dataset: xr.Dataset, path: Path, format_name: str, format_version: int) -> None:
    stamp = {"Conventions": CONVENTIONS, "format": format_name, "format_version": format_version}
    stamped = dataset.assign_attrs(stamp, source=f"Wattathlon {wattathlon.__version__}")
    stated = {name: _storable(one) if isinstance(one, str) else one for name, one in stamped.attrs.items()}
    stamped.attrs = {name: one for name, one in stated.items() if not isinstance(one, str) or one.strip()}
    # To CF, a variable with its one dimension's name is numeric. As characters, labels have a second dimension.
    labels = {name: {"dtype": "S1"} for name in stamped.indexes if stamped[name].dtype.kind in "UO"}
    with replacing(path) as partial:
        stamped.to_netcdf(partial, engine="netcdf4", encoding=labels)


def refuse_newer(path: Path) -> None:
    """Raise if a trace or a `study.nc` is of a format that this release cannot read."""
    try:
        with netCDF4.Dataset(path) as dataset:
            attributes = {name: dataset.getncattr(name) for name in dataset.ncattrs()}
    except OSError as error:
        remedy = "Delete it, and `wattathlon run` derives it again."
        raise InputError(f"{path}: not a readable NetCDF file: {error.strerror}. {remedy}") from None
    if attributes.get("format") not in VERSIONS or "format_version" not in attributes:
        raise InputError(f"{path}: this is neither a trace nor a study.nc of Wattathlon. Check the path.")
    _check_version(path, attributes, VERSIONS[attributes["format"]])


@contextmanager
def open_netcdf(path: Path, format_version: int) -> Iterator[netCDF4.Dataset]:
    """Its values are as stored. xarray would take twice as long, decoding what is not wanted."""
    with netCDF4.Dataset(path) as dataset:
        _check_version(path, dataset.__dict__, format_version)
        dataset.set_auto_maskandscale(False)
        yield dataset


def _check_version(path: Path, attributes: Mapping[Any, Any], newest: int) -> None:
    if (version := attributes["format_version"]) > newest:
        release = attributes.get("source", "a newer Wattathlon")
        raise InputError(f"{path}: its format is too new (version {version}). Install {release} or later.")
