"""The program that a launcher starts on each node of the far side, in the folder that it has shipped."""

from __future__ import annotations

import os
import shutil
import sys
import time
from contextlib import suppress
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path

from wattathlon.bundle import PACKAGE
from wattathlon.errors import InputError, WattathlonError
from wattathlon.files import read_json, slug, write_json
from wattathlon.host.allocation import read_allocation
from wattathlon.host.checking import WindowTooLong, check_workload
from wattathlon.host.crew import GATHERING_S, gathered
from wattathlon.host.devices import ANSWERS_VARIABLE
from wattathlon.host.examining import examine_order
from wattathlon.host.follower import follow
from wattathlon.host.leader import Leader
from wattathlon.host.models import locate
from wattathlon.host.order import Order
from wattathlon.host.tether import Stopped, Tether, say, stop_on_signals
from wattathlon.record.format import INCOMPLETE, Run, find_recordings, read_header, read_launch

ORDER, LEAD, RAW, SPARE, ENDED = "order.json", "lead.json", "raw", "spare", "ended-"
TETHERED, QUEUED, EXAMINE = "tethered", "queued", "examine"


def main() -> None:
    """Arguments: the launch's folder, the working folder, how it was started, its node, and where the first is."""
    folder, workdir, mode, node, *lead = sys.argv[1:]
    stop_on_signals()
    say("started", host=os.uname().nodename)
    try:
        tether = Tether(Path(folder)) if mode == TETHERED else None
        os.chdir(workdir)
        _use_shipped_code(Path(folder))
        order = Order.of_json(read_json(Path(folder) / ORDER))
        if "/" in str(order.header.get("platform_file", {}).get("python")):
            _put_python_on_path()
        if mode == EXAMINE:
            say("findings", **asdict(examine_order(order, int(node))))
        elif int(node):
            port, *addresses = lead or _wait_for_lead(Path(folder))
            follow(order, int(node), Path(folder), addresses, int(port))
        else:
            _lead(order, Path(folder), tether)
    except Stopped:
        say("stopped")
        sys.exit(1)
    except (WattathlonError, OSError) as error:
        place = f"{order.study_path}: measure.steady_limit_s: " if isinstance(error, WindowTooLong) else ""
        say("error", message=f"{place}{error}", bad_input=isinstance(error, InputError))
        sys.exit(1)
    finally:
        with suppress(OSError):
            Path(folder, f"{ENDED}{node}").touch()


def _use_shipped_code(folder: Path) -> None:
    """A Wattathlon of the far side's own must not take its place. A binding of the far side's own should."""
    paths = [str(PACKAGE.parent), os.environ.get("PYTHONPATH", "")]
    if find_spec("pynvml") is None:
        sys.path.append(str(folder / SPARE))
        paths.append(str(folder / SPARE))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    os.environ.pop(ANSWERS_VARIABLE, None)  # sbatch passes on what was true of the login node.


def _put_python_on_path() -> None:
    """A command's `python` or `torchrun` is then that of the environment which the platform names."""
    if shutil.which(os.path.basename(sys.executable)) != sys.executable:
        os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)])


def _lead(order: Order, folder: Path, tether: Tether | None) -> None:
    def announce(addresses: list[str], port: int) -> None:
        write_json(folder / LEAD, [str(port), *addresses])
        say("listening", where=[str(port), *addresses])

    def on_end(run: Run, status: str, reason: str) -> None:
        say("ended", id=run.id, status=status, reason=reason)

    allocation = read_allocation(folder)
    if allocation:
        os.environ["SLURM_JOB_ID"] = allocation.job  # A container may hide it.
    done = _ended_runs(folder / RAW)  # Slurm starts a requeued job from the beginning.
    order = replace(order, runs=[run for run in order.runs if run.id not in done])
    if order.runs:
        notes = check_workload(order, Path())
        with gathered(order, announce) as peers:
            leader = Leader(order, peers, allocation, tether.clock if tether else None)
            say("notes", notes=notes + leader.check())
            models = locate(order)
            with leader.locked():
                leader.measure(folder / RAW, on_end, models, folder.parent / "cache" / slug(order.platform))
    say("done")


def _ended_runs(raw: Path) -> set[str]:
    launches = [read_launch(folder, read_header(folder)) for folder in find_recordings(raw)]
    return {attempt.run.id for launch in launches for attempt in launch.attempts if attempt.status != INCOMPLETE}


def _wait_for_lead(folder: Path) -> list[str]:
    deadline_s = time.monotonic() + GATHERING_S
    # Listing the folder gets past what NFS remembers of a file that was not there.
    while LEAD not in os.listdir(folder):
        if time.monotonic() > deadline_s:
            raise WattathlonError(
                f"the first node did not write {folder / LEAD}. Name a `folder` that all nodes share."
            )
        time.sleep(0.2)
    return list(read_json(folder / LEAD))
