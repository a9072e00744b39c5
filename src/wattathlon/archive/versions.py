"""What derives an archive here: this code, Python, and the packages that it needs."""

import platform
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import wattathlon
from wattathlon import plugins
from wattathlon.pipeline.freshness import code_fingerprint

DERIVING_CODE = ("record", "host", "readers", "study", "dataset", "attribution", "analysis", "projection", "workloads")
NUMERIC_PACKAGES = ("dask", "netcdf4", "numpy", "openpyxl", "pandas", "pyarrow", "scipy", "xarray")
"""Those whose version can change a number."""


@cache
def code() -> str:
    return code_fingerprint(*DERIVING_CODE)


def installed(name: str) -> str | None:
    """Leave out a local part such as `+cpu`, which no public index has."""
    try:
        return metadata.version(name).partition("+")[0]
    except metadata.PackageNotFoundError:
        return None


def pins(sources: Iterable[str] = ()) -> dict[str, str]:
    """Return the version of all that Wattathlon needs, and of the plug-ins that offer these sources or readers."""
    points = [point for group in (plugins.METERS, plugins.READERS) for point in metadata.entry_points(group=group)]
    wanted = set(sources)
    waiting = [("wattathlon", ""), *((point.dist.name, "") for point in points if point.dist and point.name in wanted)]
    seen: set[tuple[str, str]] = set()
    while waiting:
        name, extra = waiting.pop()
        name = canonicalize_name(name)
        if (name, extra) not in seen and installed(name):
            seen.add((name, extra))
            for needed in map(Requirement, metadata.requires(name) or []):
                if needed.marker is None or needed.marker.evaluate({"extra": extra}):
                    waiting += [(needed.name, one) for one in ("", *needed.extras)]
    return {name: str(installed(name)) for name, _ in sorted(seen) if name != "wattathlon"}


def has_same_code(manifest: dict[str, Any]) -> bool:
    return (manifest["wattathlon"], _section(manifest, "workflow").get("code")) == (wattathlon.__version__, code())


def differences(manifest: dict[str, Any]) -> list[dict[str, str | None]]:
    """List where the versions that made an archive, and can change a number, are not those here."""
    workflow, packages = _section(manifest, "workflow"), _section(manifest, "packages")
    pairs = {
        "wattathlon": (
            f"{manifest['wattathlon']} (code {workflow.get('code')})",
            f"{wattathlon.__version__} (code {code()})",
        ),
        "python": (str(manifest.get("python")).rpartition(".")[0], platform.python_version().rpartition(".")[0]),
        **{name: (str(packages[name]), installed(name)) for name in NUMERIC_PACKAGES if name in packages},
    }
    return [{"name": name, "archive": then, "here": now} for name, (then, now) in pairs.items() if then != now]


def _section(manifest: dict[str, Any], key: str) -> dict[str, Any]:
    found = manifest.get(key)
    return found if isinstance(found, dict) else {}
