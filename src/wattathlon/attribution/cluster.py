"""Running a graph on other machines, whose workers must have this very code and see the same files."""

import pickle
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import dask

from wattathlon import bundle
from wattathlon.attribution.schedulers import SLURM, Graph
from wattathlon.errors import WattathlonError, how_to_add
from wattathlon.files import checksum, digest

SLURM_JOBS = 4
SLURM_DEFAULTS = {"cores": 2, "memory": "4GB", "processes": 1}
"""For what `jobqueue.slurm` in Dask's own configuration leaves open."""
CONNECT_S = 10
POLL_S = 5.0
LOG_LINES = 8
ROLES = ("client", "scheduler", "worker")
OR_THREADS = "Or attribute here, with `--dask threads`. Nothing is measured again."
Watch = Callable[[], None]
"""Raises once no worker can come any more."""


def compute_on_cluster(graph: Graph, wanted: list[str], scheduler: str) -> list[Any]:
    try:
        import distributed
    except ImportError:
        raise WattathlonError(_not_installed("distributed")) from None
    tasks = {
        key: (partial(_checked, _code(), (path, _stamp(path)) if path else None, pickle.dumps(function)), *needs)
        for key, (function, needs, path) in graph.tasks.items()
    }
    with ExitStack() as stack:
        jobs = SLURM.fullmatch(scheduler)
        target, watch = stack.enter_context(_in_slurm(int(jobs[1] or SLURM_JOBS))) if jobs else (scheduler, None)
        try:
            client = stack.enter_context(distributed.Client(target, timeout=CONNECT_S, set_as_default=False))
        except (OSError, TypeError) as error:  # A `tls://` address with no keys is a TypeError.
            remedy = "Start it with `dask scheduler`, or check the address and Dask's TLS settings."
            raise WattathlonError(f"{scheduler}: no Dask scheduler answers: {error}. {remedy} {OR_THREADS}") from None
        try:
            return _results(client, client.get(tasks, wanted, sync=False), scheduler, watch)
        except (distributed.KilledWorker, distributed.CancelledError, ImportError, RuntimeError, OSError) as error:
            remedy = "Its scheduler and workers need this release of Wattathlon, and 1 GB for each thread."
            raise WattathlonError(f"{scheduler}: the work was not finished: {error}\n{remedy} {OR_THREADS}") from None


def _results(client: Any, futures: list[Any], scheduler: str, watch: Watch | None) -> list[Any]:
    told = False
    for future in futures:
        while not _is_done(future):
            if client.nthreads():
                continue
            if watch:
                watch()
            if not told:
                print(f"Waiting for a Dask worker on {scheduler}", flush=True)
                told = True
    return [pickle.loads(result) for result in client.gather(futures)]


def _is_done(future: Any) -> bool:
    try:
        error = future.exception(timeout=POLL_S)
    except TimeoutError:
        return False
    if error:
        raise error
    return True


@contextmanager
def _in_slurm(jobs: int) -> Iterator[tuple[Any, Watch]]:
    try:
        from dask_jobqueue import SLURMCluster
    except ImportError:
        raise WattathlonError(_not_installed("dask-jobqueue")) from None
    stated = dask.config.get("jobqueue.slurm")
    shared = Path(stated.get("shared-temp-directory") or "~/.wattathlon").expanduser()
    shared.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="dask-", dir=shared, ignore_cleanup_errors=True) as folder:
        logs = Path(stated.get("log-directory") or folder)
        # With no cgroups, Slurm loses track of a worker that outlives its script's shell, and never kills it.
        defaults = {**SLURM_DEFAULTS, "python": f"exec {shlex.quote(sys.executable)}", "log_directory": str(logs)}
        settings = {key: value for key, value in defaults.items() if not stated.get(key.replace("_", "-"))}
        private = {"dashboard": False, "dashboard_address": "127.0.0.1:0", **stated.get("scheduler-options", {})}
        with ExitStack() as stack:
            try:
                cluster = SLURMCluster(security=_keys_in(Path(folder)), scheduler_options=private, **settings)
                _try_job(stack.enter_context(cluster).job_script())
                cluster.scale(jobs=jobs)
                cluster.sync(cluster._correct_state)  # Waits until the jobs are submitted.
            except (ImportError, OSError, RuntimeError, ValueError) as error:
                remedy = "Set `queue`, `account`, `cores` and `memory` under `jobqueue.slurm` in Dask's configuration."
                raise WattathlonError(f"slurm: no job was accepted: {error}\n{remedy} {OR_THREADS}") from None
            yield cluster, partial(_watch_jobs, [job.job_id for job in cluster.workers.values()], logs)


def _try_job(script: str) -> None:
    """dask-jobqueue submits in the background, and would only log a refusal."""
    tried = subprocess.run(["sbatch", "--test-only"], input=script, capture_output=True, text=True)
    if tried.returncode:
        raise RuntimeError(tried.stderr.strip())


def _keys_in(folder: Path) -> Any:
    """Without TLS, anyone who reaches the login node could run code as this user. Only the user may enter `folder`."""
    from distributed import Security

    made, paths = Security.temporary(), {name: folder / f"{name}.pem" for name in ("key", "cert")}
    paths["key"].write_text(made.tls_worker_key)
    paths["cert"].write_text(made.tls_worker_cert)
    roles = {f"tls_{role}_{name}": str(path) for role in ROLES for name, path in paths.items()}
    return Security(require_encryption=True, tls_ca_file=str(paths["cert"]), **roles)


def _watch_jobs(jobs: list[str], logs: Path) -> None:
    queue = subprocess.run(["squeue", "--noheader", "--me", "--format=%i"], capture_output=True, text=True)
    if queue.returncode or set(queue.stdout.split()) & set(jobs):
        return
    said = "".join(path.read_text(errors="replace") for path in logs.glob(f"*-{jobs[0]}.err")).splitlines()
    remedy = "See `walltime`, `interface` and `python` under `jobqueue.slurm` in Dask's configuration."
    lines = ["slurm: the Dask workers' jobs ended before the work did.", *said[-LOG_LINES:], f"{remedy} {OR_THREADS}"]
    raise WattathlonError("\n".join(lines))


def _checked(code: str, file: tuple[Path, Any] | None, function: bytes, *needed: bytes) -> bytes:
    """Every task checks, since a worker may join at any time.

    A task and its result travel as one pickle each. Dask would spend seconds on their thousands of small parts.
    """
    if code != _code():
        remedy = "Install the same one there, and restart the workers."
        raise WattathlonError(f"A Dask worker has another Wattathlon, at {bundle.PACKAGE}. {remedy} {OR_THREADS}")
    if file and _stamp(file[0]) != file[1]:
        remedy = "Keep the study on a file system that the workers share, at one path."
        raise WattathlonError(f"{file[0]}: a Dask worker does not see this file as it is here. {remedy} {OR_THREADS}")
    return pickle.dumps(pickle.loads(function)(*map(pickle.loads, needed)))


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        return (status := path.stat()).st_size, int(status.st_mtime)
    return None


@cache
def _code() -> str:
    return digest([checksum(path) for path in sorted(bundle.PACKAGE.rglob("*.py"))])


def _not_installed(package: str) -> str:
    return f"{package} is not installed. {how_to_add('cluster')}\n{OR_THREADS}"
