"""Telling whether two platforms of one name are one system."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wattathlon.dataset.identity import HARDWARE, environment_of, host_facts
from wattathlon.record.format import read_launch
from wattathlon.record.meter import Wanted
from wattathlon.record.meters import declarable
from wattathlon.record.provenance import host_identity, provenance
from wattathlon.study.spec import CONSTANT, Platform

Headers = Mapping[Path, dict[str, Any]]
READS = {"source", "url", "address", "command", "chassis", "pdu", "outlets", "oid", "watts"}
PULLS = {"source", "url", "address", "datasource", "metric", "labels", "sensors"}


@dataclass(frozen=True)
class Side:
    platform: Platform
    headers: Headers

    def of_kind(self, kind: str) -> Headers:
        return {folder: header for folder, header in self.headers.items() if header["kind"] == kind}

    @property
    def has_logs(self) -> bool:
        return bool(self.platform.logs or (self.of_kind("log") and not self.of_kind("live")))

    def hardware(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for folder, header in self.of_kind("live").items():
            launch = read_launch(folder, header)
            facts = environment_of(folder, launch.environment, []) | {"host": header["host"]}
            for key in facts.keys() & {*HARDWARE, "device", "host"}:
                found.setdefault(key, set()).add(str(facts[key]))
        return found


def differences(here: Side, there: Side, *, related: bool, is_own: bool) -> list[str]:
    """Say why the recordings `there` are of another system. `related` studies have a recording of it in common.

    Their files may then differ in anything, as a correction. Otherwise they must name the same machines and meters.
    """
    if here.has_logs != there.has_logs:
        return ["one is launched on, and the other has logs"]
    is_this_host = not (here.platform.is_afar or here.has_logs)
    mine, theirs = here.hardware() or (_this_host() if is_this_host and is_own else {}), there.hardware()
    hosts = mine.pop("host", set()), theirs.pop("host", set())
    found = [
        _contrast(key, ", ".join(sorted(mine[key])), ", ".join(sorted(theirs[key])))
        for key in sorted(mine.keys() & theirs.keys())
        if not theirs[key] <= mine[key]
    ]
    if found or related:
        return found
    if is_this_host and all(hosts) and hosts[0].isdisjoint(hosts[1]):
        found.append(_contrast("the host", *(", ".join(sorted(names)) for names in hosts)))
    return [*found, *_in_files(here.platform, there.platform), *(_in_logs(here, there) if here.has_logs else [])]


def corrections(here: Platform, there: Platform) -> list[str]:
    """Name the keys in which the files of one platform would give other joules."""
    found = ["boundary"] if here.boundary != there.boundary else []
    for section in ("meters", "telemetry"):
        mine, theirs = (
            {name: _plain(entry.model_dump(exclude_unset=True)) for name, entry in getattr(side, section).items()}
            for side in (here, there)
        )
        found += [f"{section}.{name}" for name in mine | theirs if mine.get(name) != theirs.get(name)]
    return found


def _this_host() -> dict[str, set[str]]:
    """A platform that has no recording yet, and launches here, is this machine."""
    facts = dict(host_facts(provenance(Wanted()))) | host_identity() | {"host": os.uname().nodename}
    return {key: {str(facts[key])} for key in facts.keys() & {*HARDWARE, "host"}}


def _in_files(here: Platform, there: Platform) -> Iterator[str]:
    mine, theirs = _system_of(here), _system_of(there)
    for key, value in theirs.items():
        is_unstated = key in ("accelerator", "device") and None in (value, mine[key])
        if value != mine.get(key) and not is_unstated:
            yield f"`{key}` differs" if isinstance(value, dict) else _contrast(f"`{key}`", mine.get(key), value)


def _system_of(platform: Platform) -> dict[str, Any]:
    """Return what says which machines a platform is, and where its readings come from."""
    read = {name: one for name, one in platform.meters.items() if one.source in (CONSTANT, *declarable())}
    return {
        "accelerator": platform.accelerator,
        "device": None if platform.device == "auto" else platform.device.partition(":")[0],
        "ssh": platform.ssh and ", ".join(sorted(host.rpartition("@")[2] for host in platform.ssh.hosts)),
        "slurm": platform.slurm and platform.slurm.model_dump(include={"partition", "constraint", "gres"}),
        "dataset": platform.dataset and Path(platform.dataset).stem,
        "simulation": platform.simulation and platform.simulation.model_dump(),
        **{f"meters.{name}": _plain(one.model_dump(include=READS)) for name, one in read.items()},
        **{f"telemetry.{name}": one.model_dump(include=PULLS) for name, one in platform.telemetry.items()},
    }


def _in_logs(here: Side, there: Side) -> Iterator[str]:
    """Logs say nothing of their hardware, so the description is all that there is to go by."""
    if here.platform.description != there.platform.description:
        yield _contrast("`description`", here.platform.description, there.platform.description)
    mine, theirs = ({header["log"]["source"] for header in side.of_kind("log").values()} for side in (here, there))
    yield from (f"the log {source} differs" for source in sorted(mine & theirs)[:1])


def _plain(entry: dict[str, Any]) -> dict[str, Any]:
    """Programs and secrets are found from the platform file's folder, which says nothing about the platform."""
    kept = {key: value for key, value in entry.items() if not key.endswith("_file")}
    return kept | ({"command": re.sub(r"[^\s'\"]*/", "", str(kept["command"]))} if kept.get("command") else {})


def _contrast(what: str, here: object, there: object) -> str:
    return f"{what} is {here or 'not given'} here and {there or 'not given'} there"
