"""Putting a launch's folder on the far side: the code, the order, a script that starts it, and the user's files."""

import io
import json
import os
import shlex
import sys
import tarfile
import tempfile
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from wattathlon import bundle
from wattathlon.errors import InputError
from wattathlon.host.agent import ORDER, SPARE
from wattathlon.host.order import Order
from wattathlon.launch.shell import Shell, far_word
from wattathlon.record.format import Run
from wattathlon.record.provenance import commit
from wattathlon.study.launching import Launching
from wattathlon.workloads.command import arguments

START, PID = "start.sh", "pid-"
SHIPPED = ("host", "record", "workloads")
FOLDER = "{folder}"
BOOT = (
    "import sys; sys.version_info < (3, 8) and sys.exit('Python 3.8 or later is needed, not ' + sys.version[:6]); "
    "sys.path[:] = [sys.argv[1] + '/code'] + list(filter(None, sys.path)); import wattathlon.host.agent as a; a.main()"
)


def far_folder(platform: Launching, launch_id: str) -> str:
    """Return a launch's folder as a word for the far side's shell, which starts in the user's home."""
    is_relative = not platform.folder.startswith(("/", "~", "$"))
    return far_word(f"{'~/' * is_relative}{platform.folder}/{launch_id}")


def files_to_send(platform: Launching, path: object, study_folder: Path) -> dict[str, Path]:
    for name in platform.send or []:
        if not (study_folder / name).exists():
            raise InputError(f"{path}: send: there is no {study_folder / name}. Give its path in the study folder.")
    return {f"work/{Path(name).as_posix()}": (study_folder / name).resolve() for name in platform.send or []}


def named_files(runs: list[Run], study_folder: Path) -> list[str]:
    """List the scripts and data that runs name by a path from the study folder."""
    commands = [run.parameters for run in runs if run.workload == "command"]
    words = {word for one in commands for word in arguments(one["command"], {"seed": 0, **one})}
    words = {word for word in words if os.path.isfile(study_folder / word)}
    words |= {run.parameters["data"] for run in runs if run.workload == "training" and "data" in run.parameters}
    return [word for word in sorted(words) if not os.path.isabs(word) and os.path.exists(study_folder / word)]


def unsent_files(platform: Launching, runs: list[Run], study_folder: Path) -> list[str]:
    """Name what runs seem to need from the study folder, and will not find in their working folder."""
    if platform.workdir or platform.works_in_study_folder:
        return []
    here = named_files(runs, study_folder)
    return [word for word in here if not any(Path(word).is_relative_to(sent) for sent in platform.send or [])]


def ship(shell: Shell, platform: Launching, launch_id: str, order: Order, study_folder: Path, **scripts: str) -> None:
    """Hosts that share a home get the same folder, so one that is there already is left alone."""
    folder = far_folder(platform, launch_id)
    start = start_script(platform, study_folder)
    texts = {ORDER: json.dumps(asdict(order)), START: start, "code/wattathlon/COMMIT": commit() or ""}
    with tempfile.TemporaryFile() as packed:
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1, dereference=True) as archive:
            for name, path in (_code() | files_to_send(platform, order.platform_path, study_folder)).items():
                archive.add(path, name)
            for name, text in (texts | {f"{name}.sh": text for name, text in scripts.items()}).items():
                data, entry = text.encode(errors="surrogateescape"), tarfile.TarInfo(name)
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
        packed.seek(0)
        unpack = f"mkdir -p {folder}/work && chmod 700 {folder} && cd {folder} && tar -xzomf -"
        script = f"if [ -e {folder}/{START} ]; then cat >/dev/null; else {unpack}; fi"
        shell.run(script, f"write to the `folder` {platform.folder}", stdin=packed)


def start_command(platform: Launching, folder: str) -> str:
    """`module` is a function of the login shell."""
    return f"{'bash -l' if platform.setup else 'sh'} {folder}/{START} {folder}"


def start_script(platform: Launching, study_folder: Path | None = None) -> str:
    """Its arguments are the folder and those of the agent. `setup` is the only text of the user's that is code."""
    is_ours = not (platform.ssh or platform.setup or platform.wrapper)
    python = far_word(platform.python) if platform.python else shlex.quote(sys.executable if is_ours else "python3")
    wrapper = shlex.split(platform.wrapper) if isinstance(platform.wrapper, str) else platform.wrapper or []
    words = ['"$wattathlon_home"'.join(map(far_word, word.split(FOLDER))) for word in wrapper]
    program = words[0] if words else python
    workdir = far_word(platform.workdir) if platform.workdir else '"$wattathlon_launch/work"'
    if study_folder and platform.works_in_study_folder:
        workdir = shlex.quote(str(study_folder.absolute()))
    remedy = f"Correct `{'wrapper' if words else 'python'}` or `setup`."
    lacking = f"printf '%s was not found. %s\\n' {program} '{remedy}'"
    return "\n".join(
        [
            "wattathlon_launch=$1 wattathlon_home=${1%/*} wattathlon_mode=$2 wattathlon_node=$3",
            "shift 3",
            'wattathlon_lead="$*"',
            "set --",
            f'echo $$ >"$wattathlon_launch/{PID}$wattathlon_node"',
            f"cd && cd {workdir} || exit 1",
            *(
                f"{{ {line}\n}} </dev/null >&2 || {{ echo 'Line {number} of `setup` failed.' >&2; exit 1; }}"
                for number, line in enumerate(platform.setup or [], start=1)
            ),
            f"command -v {program} >/dev/null || {{ {lacking} >&2; exit 127; }}",
            f"exec {' '.join([*words, python])} -c {shlex.quote(BOOT)} "
            '"$wattathlon_launch" "$PWD" "$wattathlon_mode" "$wattathlon_node" $wattathlon_lead',
            "",
        ]
    )


def _code() -> dict[str, Path]:
    own = [*bundle.PACKAGE.glob("*.py"), *(one for name in SHIPPED for one in (bundle.PACKAGE / name).rglob("*.py"))]
    files = {f"code/{path.relative_to(bundle.PACKAGE.parent).as_posix()}": path for path in own}
    # NVIDIA's binding is one file of plain Python, and a vendor's container may lack it.
    binding = find_spec("pynvml")
    return files | ({f"{SPARE}/pynvml.py": Path(binding.origin)} if binding and binding.origin else {})
