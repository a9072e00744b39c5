"""Keeping a pattern such as `rack7-node*` on the same meters or files, once their names are aliases."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from os.path import commonprefix

from wattathlon.archive.substitution import Context, Private, Substitution
from wattathlon.study.plan import Plan


def mended_wildcards(plan: Plan, sensors: set[str], sources: set[str], edit: Substitution) -> Iterator[Private]:
    platforms = plan.known_platforms.values()
    patterns = {
        "sensor": {entry.sensor or "" for platform in platforms for entry in platform.meters.values()},
        "path": {entry.path or "" for platform in platforms for entry in platform.telemetry.values()},
    }
    for key, names in (("sensor", sensors), ("path", sources)):
        for pattern in sorted(one for one in patterns[key] if set(one) & set("*?[")):
            wanted = {edit(name) for name in names if fnmatchcase(name, pattern)}
            every = {edit(name) for name in names}
            for candidate in [edit(pattern, (key,)), *_candidates(sorted(wanted), with_sets=key == "sensor")]:
                if {name for name in every if fnmatchcase(name, candidate)} == wanted:
                    if candidate != edit(pattern, (key,)):
                        yield Private("pattern", pattern, candidate, _is_value_of(key), any_case=False)
                    break


def _candidates(names: list[str], with_sets: bool) -> list[str]:
    start = commonprefix(names)  # noqa: RUF071
    end = commonprefix([name[len(start) :][::-1] for name in names])[::-1]  # noqa: RUF071
    marks = "".join(sorted({name[len(start) : len(start) + 1] for name in names}))
    sets = [f"{start}[{marks}]{rest}{end}" for rest in ("", "*")] if with_sets and marks.isalnum() else []
    return [f"{start}*{end}", *sets, *names[:1]]


def _is_value_of(key: str) -> Context:
    return lambda before, after: before == f"{key}: " and not after
