"""NetCDF files that carry a format version and repeat byte for byte."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

import wattathlon
from wattathlon.errors import InputError
from wattathlon.files import replacing


def texts(values: Iterable[str]) -> NDArray[Any]:
    """Return strings that NetCDF can hold, even if a file name brought in bytes that are not UTF-8."""
    return np.array([value.encode(errors="backslashreplace").decode() for value in values], dtype=str)


def write_netcdf(dataset: xr.Dataset, path: Path, format_name: str, format_version: int) -> None:
    stamp = {"Conventions": "CF-1.11", "format": format_name, "format_version": format_version}
    with replacing(path) as partial:
        dataset.assign_attrs(stamp, source=f"Wattathlon {wattathlon.__version__}").to_netcdf(partial, engine="netcdf4")


def open_netcdf(path: Path, format_version: int) -> xr.Dataset:
    dataset = xr.open_dataset(path, engine="netcdf4", decode_times=False, decode_timedelta=False)
    if dataset.attrs["format_version"] > format_version:
        dataset.close()
        raise InputError(f"{path}: its format is too new. Install {dataset.attrs['source']} or later.")
    return dataset
