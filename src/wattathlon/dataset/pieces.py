"""What the files or pulls of one `telemetry` entry hold for one recording's time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from wattathlon.dataset.clock_steps import steadied
from wattathlon.dataset.join import check_clocks, cropped, in_time_order, merged, named, renamed
from wattathlon.dataset.overlap import likely_offset, overlap, span
from wattathlon.errors import InputError
from wattathlon.readers.naming import UNKNOWN
from wattathlon.readers.recording import WALL_CLOCK, Recording, Samples
from wattathlon.record.meter import Meter
from wattathlon.study.spec import Telemetry

Header = dict[str, Any]
NO_SAMPLES = Samples(np.empty(0, np.int64), np.empty(0))
ANY_ZONE_NS = 15 * 3600 * 10**9


@dataclass(frozen=True)
class Piece:
    """One file or pull."""

    header: Header
    recording: Recording

    @property
    def source(self) -> str:
        """A file's path as the platform file has it, or the recording that a pull was made for."""
        return str(self.header["log"]["source"])


def piece_of(header: Header, name: str, entry: Telemetry, recording: Recording) -> Piece:
    """Make a log's meters the entry's: it is their source, and the name of one that has none of its own."""
    recording = named(steadied(recording), name)
    if entry.source == "slurm":
        recording = renamed(recording, {meter.group: name for meter in recording.meters})
    described = {"source": name, **entry.model_dump(include={"subsystem", "host"}, exclude_none=True)}
    own = replace(recording, meters=[], conditions=[], samples={}, attempts=[])
    for meter in [*recording.meters, *recording.conditions]:
        own.add(replace(meter, **described), in_time_order(recording.samples[meter.name]))
    return Piece(header, own)


def pulls_for(pieces: list[Piece], entry: Telemetry, run: Recording) -> list[Piece]:
    """Return a recording's pulls from the server that the entry names today."""
    return [piece for piece in pieces if piece.source == run.id and piece.header.get("server") == entry.server()]


def during(pieces: list[Piece], name: str, entry: Telemetry, run: Recording, host: str) -> Recording:
    """Return an entry's readings for a recording's time.

    A meter that the entry gave before that time is there too, as missing. One that only comes later is not.
    """
    part = Recording("", run.start_ns, run.end_ns, zone_known=run.zone_known, clock=run.clock)
    sources: dict[str, str] = {}
    for piece, own in in_force(pieces, entry, run, host):
        part.format, part.boundary = own.format, own.boundary
        part.warnings += own.warnings + piece.header.get("notes", [])
        if entry.source != "file" and piece.header.get("server") != entry.server():
            part.warnings.append("it was pulled from another server than the platform file names now")
        for meter in [*own.meters, *own.conditions]:
            _take(part, meter, own.samples[meter.name], piece.source, sources)
    newest = {piece.source: piece.recording for piece in pieces}
    for recording in newest.values():
        for meter in (meter for meter in recording.meters if meter.name not in part.samples):
            if recording.start_ns < run.end_ns or not part.format:
                part.add(meter, NO_SAMPLES)
            else:
                part.warnings.append(f"{meter.name} has readings only after this time, and is not in its total")
    if not part.meters:
        part.add(Meter(name, name, name, name, "power", "W", entry.subsystem or "unattributed", UNKNOWN), NO_SAMPLES)
    return part


def refuse_apart(pieces: list[Piece], entry: Telemetry, runs: dict[str, Recording], live: bool) -> None:
    """Raise if an entry's files meet none of a platform's runs, unless the right one may be yet to come."""
    files = {piece.source: piece.recording for piece in pieces}
    if not (files and runs) or any(overlap(piece.recording, run) for piece in pieces for run in runs.values()):
        return
    # A site's export lags behind a run that was just measured, and `*` may so far match only those of other days.
    behind_ns = max(run.start_ns for run in runs.values()) - max(file.end_ns for file in files.values())
    if behind_ns >= 0 and (live or ("*" in str(entry.path) and behind_ns > ANY_ZONE_NS)):
        return
    source, label = min(product(files, runs), key=lambda pair: _apart_ns(files[pair[0]], runs[pair[1]]))
    file, run = files[source], runs[label]
    raise InputError(
        f"{source}: its samples, {span(file)}, miss the phases of {label}, {span(run)}. "
        f"Use files of the same time, and check each one's `timezone`.{likely_offset(run, file)}"
    )


def _apart_ns(one: Recording, other: Recording) -> int:
    return max(one.start_ns - other.end_ns, other.start_ns - one.end_ns)


def in_force(pieces: list[Piece], entry: Telemetry, run: Recording, host: str) -> Iterator[tuple[Piece, Recording]]:
    """Yield each piece that has samples for the run, cut to them, the newest first."""
    if entry.source != "file":
        pieces = pulls_for(pieces, entry, run) or [piece for piece in pieces if piece.source == run.id]
    newer: dict[str, list[Recording]] = {}
    for piece in reversed(pieces):
        own, header = piece.recording, piece.header
        near = own.start_ns - ANY_ZONE_NS < run.end_ns and own.end_ns + ANY_ZONE_NS > run.start_ns
        if near or own.clock != WALL_CLOCK:
            check_clocks({piece.source: own, "the run": run})
        # The offset was measured against the host that pulled, so it says nothing about any other.
        if entry.clock_offset_s is None and header.get("clock_offset_s") is not None and header.get("host") == host:
            own = own.corrected(header["clock_offset_s"])
        own = cropped(own, run.start_ns, run.end_ns)
        for version in newer.get(piece.source, []) if entry.source == "file" else []:
            own = _beside(own, version)
        if any(own.samples[meter.name].time_ns.size for meter in own.meters):
            newer.setdefault(piece.source, []).append(piece.recording)
            yield piece, own


def _beside(old: Recording, new: Recording) -> Recording:
    """A file that comes again replaces the old one. That only fills in the same meters, outside the new one's time."""
    kept = replace(old, meters=[], conditions=[], samples={}, warnings=[])
    for meter in (meter for meter in [*old.meters, *old.conditions] if meter.name in new.samples):
        samples = old.samples[meter.name]
        kept.add(meter, samples[(samples.time_ns < new.start_ns) | (samples.time_ns > new.end_ns)])
    return kept


def _take(part: Recording, meter: Meter, samples: Samples, source: str, sources: dict[str, str]) -> None:
    known = {other.name: other for other in [*part.meters, *part.conditions]}
    if meter.name in known and known[meter.name].quantity != meter.quantity:
        meter = replace(meter, name=f"{meter.name}.{meter.quantity}")
    if meter.name not in known:
        sources[meter.name] = source
        part.add(meter, samples)
        return
    first = part.samples[meter.name]
    if sources[meter.name] != source and not meter.is_condition and _disagree(first, samples):
        raise InputError(
            f"{source}: it has other readings of {meter.name} than {sources[meter.name]}, for the same time. "
            "If they are two meters, give each file an entry of its own. Otherwise make `path` take only one."
        )
    part.samples[meter.name] = merged(known[meter.name], first, meter, samples)


def _disagree(one: Samples, other: Samples) -> bool:
    """Exports that overlap repeat their rows."""
    if not (one.time_ns.size and other.time_ns.size):
        return False
    inside = other[(other.time_ns > one.time_ns[0]) & (other.time_ns < one.time_ns[-1]) & np.isfinite(other.reading)]
    at = np.searchsorted(one.time_ns, inside.time_ns)
    repeated = (one.time_ns[at] == inside.time_ns) & np.isclose(one.reading[at], inside.reading, rtol=1e-3)
    return bool(inside.time_ns.size > 1 and repeated.mean() < 0.5)
