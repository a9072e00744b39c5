"""Logs as they were parsed, so that a month of telemetry is parsed once. The cache may be deleted at any time."""

import json
import zipfile
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from wattathlon import bundle
from wattathlon.files import checksum, digest, replacing
from wattathlon.readers.recording import Recording, Samples
from wattathlon.record.meter import Meter

KEPT = ("format", "start_ns", "end_ns", "boundary", "zone_known", "warnings", "clock")


class ParsedLogs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._used: set[Path] = set()

    def read(self, identity: Any, parse: Callable[[], Recording]) -> Recording:
        """Return a log's meters and samples. `identity` is all that the result depends on, the readers' code aside."""
        path = self._folder / f"{digest([identity, _readers_fingerprint()], 32)}.npz"
        self._used.add(path)
        try:
            return _load(path)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            _save(parse(), path)
            return _load(path)

    def drop_unused(self) -> None:
        for path in set(self._folder.glob("*.npz")) - self._used:
            path.unlink()


@cache
def _readers_fingerprint() -> str:
    return digest(
        [checksum(path) for name in ("readers", "record") for path in sorted((bundle.PACKAGE / name).rglob("*.py"))]
    )


def _save(recording: Recording, path: Path) -> None:
    meters = [*recording.meters, *recording.conditions]
    header = {**{key: getattr(recording, key) for key in KEPT}, "meters": [asdict(meter) for meter in meters]}
    # The meters of a device share one array of times.
    names: dict[int, str] = {}
    arrays: dict[str, Any] = {}
    header["arrays"] = []
    for samples in (recording.samples[meter.name] for meter in meters):
        own = {field: values for field, values in vars(samples).items() if values is not None}
        header["arrays"].append({field: names.setdefault(id(own[field]), f"array{len(names)}") for field in own})
        arrays |= {names[id(values)]: values for values in own.values()}
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, header=json.dumps(header), **arrays)


def _load(path: Path) -> Recording:
    with np.load(path) as stored:
        arrays = dict(stored)
    header = json.loads(str(arrays["header"]))
    recording = Recording(**{key: header[key] for key in KEPT})
    for meter, names in zip(header["meters"], header["arrays"], strict=True):
        recording.add(Meter(**meter), Samples(**{field: arrays[name] for field, name in names.items()}))
    return recording
