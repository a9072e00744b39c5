"""What must hold before the first request, and what the user should know by then."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Sequence
from urllib.parse import urlsplit

from wattathlon.errors import InputError
from wattathlon.record.command import check_program
from wattathlon.workloads.endpoint.client import tls_context
from wattathlon.workloads.endpoint.parameters import SERVICE, SITE, Parameters, location_of

MOST_PROBES = 4
PROBE_OUTPUT_TOKENS = 8
LOOPBACK = ("127.0.0.1", "localhost", "::1")
ENERGY_NOTES = {
    SERVICE: "a hosted service has latency and no energy, so no meter is counted. For a system that this platform's "
    "telemetry covers, set `location: site`.",
    SITE: "the server is taken to run on another host, so this host's meters are not counted, only the platform's "
    "telemetry and declared meters. If it runs on this one, set `location: here`; for a service, `hosted`.",
}


def check_points(points: Sequence[Parameters], study_folder: Path) -> list[str]:
    locations = {location_of(vars(point)) for point in points}
    if len(locations) > 1:
        raise InputError(
            f"grid: its servers are {' and '.join(sorted(locations))}, but one recording counts one set of meters. "
            "Give each `location` a benchmark of its own."
        )
    notes = [ENERGY_NOTES[location] for location in locations if location in ENERGY_NOTES]
    for ca_file in {point.ca_file for point in points} - {""}:
        tls_context(str(study_folder / os.path.expanduser(ca_file)))
    for point in dict.fromkeys(points):
        parts = urlsplit(point.url)
        if point.key(study_folder) and parts.scheme == "http" and parts.hostname not in LOOPBACK:
            notes.append(f"the key goes to {point.url} unencrypted. Use https if the network is not your own.")
        for program in point.server_words()[:1]:
            check_program(program, "server", study_folder)
    for url in dict.fromkeys(point.url for point in points if not point.server):
        notes.append(_bill(url, [point for point in points if point.url == url and not point.server]))
    return list(dict.fromkeys(notes))


def _bill(url: str, points: list[Parameters]) -> str:
    counts = [(point.load_to_apply().requests + MOST_PROBES, point) for point in points]
    prompt = sum(requests * point.prompt_tokens for requests, point in counts)
    output = sum(requests * point.output_tokens for requests, point in counts)
    return (
        f"{url} gets at most {sum(requests for requests, _ in counts):,} requests in {len(points):,} run(s), "
        f"with about {prompt:,} input tokens and at most {output:,} output tokens."
    )
