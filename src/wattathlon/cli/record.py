"""`wattathlon record`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from wattathlon.cli.patterns import phases_of
from wattathlon.errors import InputError
from wattathlon.record.command import check_program, describe_exit, record_command
from wattathlon.record.meters import discover, messages_of, meters_of, release
from wattathlon.study.document import Document
from wattathlon.study.meters import check_settings, wanted_for
from wattathlon.study.platforms import load_platform
from wattathlon.study.spec import MAX_RATE_HZ, Benchmark, Platform


def record_and_tell(
    folder: Path,
    command: list[str],
    platform_path: Path | None,
    rate_hz: float | None,
    phase_options: list[str] | None = None,
) -> int:
    """Everything goes to standard error, so that standard output is the command's own."""
    check_program(command[0], "COMMAND")
    phases = phases_of(phase_options or [])
    if rate_hz is not None and not 0 < rate_hz <= MAX_RATE_HZ:
        raise InputError(f"--rate: {rate_hz:g} is out of range. Use more than 0 and at most {MAX_RATE_HZ}.")
    platform = load_platform(Document(platform_path)) if platform_path else Platform(name="local")
    if platform.logs:
        raise InputError(f"{platform_path}: logs: this platform has no live meters. Name another, or none.")
    wanted = wanted_for(platform, "cpu" if platform.device == "cpu" else None)
    wanted = replace(wanted, rate_hz=rate_hz or wanted.rate_hz, exclusive=False)
    try:
        found = discover(wanted)
    except InputError as error:
        raise InputError(f"{platform_path}: {error}" if platform_path else str(error)) from None
    release(found)
    meters = check_settings(meters_of(found), platform.meters, platform_path, platform.telemetry)
    for message in messages_of({key: source for key, source in found.items() if source.poll}):
        print(message, file=sys.stderr)
    if {meter.quantity for meter in meters if meter.counted} == {"cpu_time"}:
        print("No power sensor can be read here, so energy will be modelled from CPU use.", file=sys.stderr)
    header: dict[str, Any] = {"platform_file": platform.to_store()}
    header |= Benchmark(workload="command", phases=phases).model_dump(include={"phases"}) if phases else {}
    status = record_command(folder, command, str(platform.name), wanted, **header)

    from wattathlon.cli.energy import energy_of, print_summary

    print_summary(energy_of([folder], None, None, "trapezoid"), sys.stderr)
    print(
        f"Recording: {folder}" + (f". The command {describe_exit(status)}." if status else ""),
        file=sys.stderr,
    )
    return int(status != 0)
