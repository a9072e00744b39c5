"""Cutting a site's telemetry down to the readings that the study's runs use."""

import shutil
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from wattathlon.archive.privacy_checks import entries_of, refuse_other_totals
from wattathlon.attribution.track import lay_track
from wattathlon.dataset.consolidate import distinct_recordings, read_planned, stored_platform
from wattathlon.dataset.join import cropped
from wattathlon.dataset.pieces import Piece, in_force
from wattathlon.dataset.series import Booleans
from wattathlon.dataset.telemetry import CUT_FROM, Shelf
from wattathlon.files import write_json
from wattathlon.readers import Log, excerpt
from wattathlon.readers.recording import Recording, Samples
from wattathlon.record.format import HEADER, LOGS_FOLDER, find_recordings, read_header
from wattathlon.record.meter import Meter
from wattathlon.study.meters import apply_settings, constant_meters
from wattathlon.study.plan import Plan
from wattathlon.study.spec import Platform, Telemetry

NEAR = 20
"""How many samples on each side of a run `cropped` looks at."""

Span = tuple[int, int]
Sensor = tuple[str, str, str]


@dataclass
class Use:
    """Which of a piece's samples one entry's runs need, by meter."""

    piece: Piece
    entry: Telemetry
    readings: dict[str, Booleans] = field(default_factory=dict)
    times: dict[str, Booleans] = field(default_factory=dict)
    """The spacing of the samples around a run decides how many of them it takes. These keep their time alone."""

    def __post_init__(self) -> None:
        for name, samples in self.piece.recording.samples.items():
            self.readings[name], self.times[name] = np.zeros((2, samples.time_ns.size), dtype=bool)

    def as_part(self, name: str) -> excerpt.Part:
        kept = {}
        for meter, samples in self.piece.recording.samples.items():
            blanked = replace(samples, reading=np.where(self.readings[meter], samples.reading, np.nan))
            kept[meter] = blanked[self.readings[meter] | self.times[meter]]
        return excerpt.Part(name, self.entry.timezone, self.entry.plain(), replace(self.piece.recording, samples=kept))


class Cutter:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self.uses: dict[str, dict[str, Use]] = defaultdict(dict)
        """By the id of a recording of telemetry, and by entry."""
        self.has_waits = self.has_others_meters = False

    def list_entries(self, name: str, platform: Platform) -> None:
        for key, entry in platform.telemetry.items():
            for piece in self._shelf.pieces(name, key, entry):
                if key not in self.uses[piece.header["id"]]:
                    self.uses[piece.header["id"]][key] = Use(piece, entry)

    def keep_for(self, run: Recording, platform: Platform, host: str) -> None:
        self.list_entries(run.platform, platform)
        others = _others_sensors(self._shelf.joined_to(run, platform, host), platform)
        # Nobody's load is in a simulated queue.
        spans = [(run.start_ns, run.end_ns)] if platform.simulation else _own_spans(run)
        for key, entry in platform.telemetry.items():
            for piece, taken in in_force(self._shelf.pieces(run.platform, key, entry), entry, run, host):
                for meter in [*taken.meters, *taken.conditions]:
                    if _sensor(meter) in others:
                        self.has_others_meters = True
                    else:
                        self._keep(self.uses[piece.header["id"]][key], meter, taken, run, spans)

    def _keep(self, use: Use, meter: Meter, taken: Recording, run: Recording, spans: list[Span]) -> None:
        whole, own = use.piece.recording.samples[meter.name], taken.samples[meter.name]
        offset_ns = use.piece.recording.start_ns - taken.start_ns
        if whole.since_ns is None:
            first, last = np.searchsorted(whole.time_ns, [run.start_ns + offset_ns, run.end_ns + offset_ns]).tolist()
            use.times[meter.name][max(first - NEAR, 0) : last + NEAR] = True
        if spans != [(run.start_ns, run.end_ns)]:
            needed = _outside_waits(meter, own, spans)
            self.has_waits |= not needed.all()
            waited = own[~needed & (own.time_ns > run.start_ns) & (own.time_ns < run.end_ns)]
            use.times[meter.name] &= ~_among(whole, waited, offset_ns)
            own = own[needed]
        use.readings[meter.name] |= _among(whole, own, offset_ns)


def crop_telemetry(raw: Path, plan: Plan) -> list[str]:
    """Replace each recording of telemetry under `raw` by its excerpt, or remove it. Return what was done."""
    headers = {folder: read_header(folder) for folder in find_recordings(raw)}
    telemetry = {folder: header for folder, header in headers.items() if header["kind"] == "telemetry"}
    if not telemetry:
        return []
    with tempfile.TemporaryDirectory(prefix="wattathlon-") as cache:
        folders = distinct_recordings(raw)
        cutter = Cutter(Shelf(folders, Path(cache)))
        for name, platform in plan.known_platforms.items():
            cutter.list_entries(name, platform)
        metered = {header["platform"] for header in telemetry.values()}
        for folder in folders:
            header = headers[folder]
            if header["kind"] == "log" or (header["kind"] == "live" and header["platform"] in metered):
                run = read_planned(plan, folder)
                platform = plan.known_platforms.get(run.platform) or stored_platform(header)
                if platform.telemetry:
                    cutter.keep_for(run, platform, header.get("host", ""))
        # Only these take readings out of a run's trace.
        before = entries_of(plan, raw, Path(cache)) if cutter.has_waits or cutter.has_others_meters else None
    places = {header["id"]: folder for folder, header in reversed(telemetry.items())}
    for folder in telemetry:
        shutil.rmtree(folder)
    for name, uses in cutter.uses.items():
        _write_excerpt(places[name], uses)
    if before:
        refuse_other_totals(before, plan, raw)
    return _notes(cutter, len(places) - len(cutter.uses))


def _write_excerpt(folder: Path, uses: dict[str, Use]) -> None:
    parts = [use.as_part(name) for name, use in sorted(uses.items())]
    log = Log(excerpt.FORMAT, excerpt.write(folder / LOGS_FOLDER, parts))
    header = next(iter(uses.values())).piece.header
    left_out = sum(
        int((~kept & np.isfinite(use.piece.recording.samples[meter].reading)).sum())
        for use in uses.values()
        for meter, kept in use.readings.items()
    )
    origin = {"reader": header["reader"], "checksum": header["log"]["checksum"], "readings_left_out": left_out}
    layout = parts[0].layout.model_dump(mode="json", exclude_defaults=True)
    details = {"checksum": log.checksum(), "timezone": parts[0].zone, "layout": layout, "files": sorted(log.files)}
    changes = {"reader": log.format, "log": header["log"] | details, CUT_FROM: header.get(CUT_FROM, origin)}
    write_json(folder / HEADER, header | changes)


def _notes(cutter: Cutter, unused: int) -> list[str]:
    said = {
        "Site telemetry is cut to the study's own meters, and to its runs with a margin.": cutter.uses,
        "Readings taken while a job waited in a queue are left out, since they may be of other people's load. "
        "They were in no total.": cutter.has_waits,
        "Readings of site meters that the platform file keeps out of every total are left out, unless they check "
        "a counted meter or lie inside one.": cutter.has_others_meters,
        f"{unused} recording(s) of site telemetry that no platform file asks for are left out.": unused,
    }
    return [text for text, holds in said.items() if holds]


def _sensor(meter: Meter) -> Sensor:
    """Joining may rename a meter, and leaves these."""
    return meter.source, meter.sensor, meter.host


def _others_sensors(joined: Recording, platform: Platform) -> set[Sensor]:
    """Return the meters that the platform file takes out of the totals, and that bear on no counted one."""
    found = [*joined.meters, *joined.conditions, *constant_meters(platform.meters)]
    arranged = apply_settings(found, platform.meters)
    unasked = apply_settings(found, {k: one.model_copy(update={"counted": None}) for k, one in platform.meters.items()})
    parents = {meter.group: meter.parent for meter in arranged}
    counted = {meter.group for meter in arranged if meter.counted}

    def is_own(group: str | None) -> bool:
        return group is not None and (group in counted or is_own(parents.get(group)))

    taken_out = {now.group for now, then in zip(arranged, unasked, strict=True) if then.counted and not now.counted}
    sensors: dict[bool, set[Sensor]] = {True: set(), False: set()}
    for meter, own in zip(arranged, found, strict=True):
        sensors[meter.group in taken_out and not is_own(meter.group)].add(_sensor(own))
    return sensors[True] - sensors[False]


def _own_spans(run: Recording) -> list[Span]:
    if not any(interval.waiting for interval in run.intervals):
        return [(run.start_ns, run.end_ns)]
    track = lay_track(run.intervals)
    edges_ns, owners = track.cut(run.start_ns, run.end_ns)
    spans = [(overlay.start_ns, overlay.end_ns) for overlay in track.overlays if not overlay.waiting]
    for waiting, same in groupby(
        range(owners.size), lambda at: owners[at] >= 0 and track.intervals[owners[at]].waiting
    ):
        stretches = list(same)
        spans += [] if waiting else [(int(edges_ns[stretches[0]]), int(edges_ns[stretches[-1] + 1]))]
    return spans


def _outside_waits(meter: Meter, samples: Samples, spans: list[Span]) -> Booleans:
    """Mark what each span would take as a run. It is interpolated from the next value, or a counter's next step."""
    needed = np.zeros(samples.time_ns.size, dtype=bool)
    news, depth = np.flatnonzero(np.isfinite(samples.reading)), 1
    if meter.quantity == "energy":
        depth = 2  # A step is only known, and told from a stray value, by the one beyond it.
        news = news[np.diff(samples.reading[news], prepend=np.nan) != 0]
    alone = Recording("", 0, 0, meters=[meter], samples={meter.name: samples})
    for start_ns, end_ns in spans:
        needed |= _among(samples, cropped(alone, start_ns, end_ns).samples[meter.name], 0)
        if samples.since_ns is None:
            before, after = news[samples.time_ns[news] <= start_ns], news[samples.time_ns[news] >= end_ns]
            first = before[-depth] if before.size >= depth else 0
            needed[first : after[depth - 1] + 1 if after.size >= depth else None] = True
    return needed


def _among(whole: Samples, some: Samples, offset_ns: int) -> Booleans:
    """Mark the samples of `some`, whose clock is behind by the offset. Both are in time order."""
    found = np.zeros(whole.time_ns.size, dtype=bool)
    if some.time_ns.size:
        first, last = np.searchsorted(whole.time_ns, some.time_ns[[0, -1]] + [offset_ns, offset_ns + 1])
        found[first:last] = np.isin(whole.time_ns[first:last], some.time_ns + offset_ns)
        if whole.since_ns is not None and some.since_ns is not None:
            found[first:last] &= np.isin(whole.since_ns[first:last], some.since_ns + offset_ns)
    return found
