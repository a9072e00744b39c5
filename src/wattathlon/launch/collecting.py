"""Bringing a launch's recordings back. The far side's copy goes only once all of them are safe here."""

import gzip
import shutil
import tarfile
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

from wattathlon.errors import WattathlonError
from wattathlon.files import sync
from wattathlon.host.agent import ENDED, ORDER, RAW
from wattathlon.host.tether import STOP
from wattathlon.launch.shell import BEGINS, Shell, shells_of
from wattathlon.launch.shipping import PID, far_folder
from wattathlon.launch.tickets import Ticket
from wattathlon.record.format import HEADER, HOSTS_FOLDER, LAUNCH_LOG

STOPPING_S = 60
KEPT = "kept"


def collect(ticket: Ticket, raw: Path, messages: str = "") -> list[str]:
    """The launch has ended, or is told to. `messages` are kept with each recording. Return what to tell the user."""
    shells, folder = shells_of(ticket.place, ticket.nodes), far_folder(ticket.place, ticket.id)
    arrived = ticket.path(raw).with_suffix(".partial")
    shutil.rmtree(arrived, ignore_errors=True)
    try:
        for node, shell in enumerate(shells):
            parts = [RAW, HOSTS_FOLDER] if ticket.place.slurm else [f"{HOSTS_FOLDER}/{node}" if node else RAW]
            waiting = "" if ticket.place.slurm else _until_ended(node)
            pack = f"cd {folder} && {waiting} mkdir -p {' '.join(parts)} && tar -czf - {' '.join(parts)}"
            _fetch(shell, f"if [ -d {folder} ]; then {pack}; fi", arrived)
        for header in sorted(arrived.glob(f"{RAW}/*/{HEADER}")):
            _take_in(header.parent, arrived, raw, messages)
    finally:
        shutil.rmtree(arrived, ignore_errors=True)
    ticket.path(raw).unlink()
    notes = []
    for shell in shells:
        with suppress(WattathlonError):  # A container's root may own what is there.
            if kept := shell.run(_clearing(folder, ticket.id), "clear up").strip():
                notes.append(f"{ticket.benchmark} wrote files, which are kept on {shell.host} in {kept}")
    return notes


def _clearing(folder: str, launch_id: str) -> str:
    """A working folder in which a run has written, such as a checkpoint, is moved aside and its new place printed."""
    written = f"find work -type f -newer {ORDER} ! -name '*.pyc' 2>/dev/null | head -n 1"
    keep = f"mkdir -p ../{KEPT} && mv work ../{KEPT}/{launch_id} && (cd ../{KEPT}/{launch_id} && pwd)"
    return f'cd {folder} && if [ -n "$({written})" ]; then {keep}; fi && cd && {{ rm -rf {folder}; true; }}'


def _until_ended(node: int) -> str:
    is_running = f'[ ! -e {ENDED}{node} ] && kill -0 "$(cat {PID}{node})"'
    waiting = f"while [ $n -lt {STOPPING_S} ] && {is_running}; do sleep 1; n=$((n + 1)); done"
    return f"{{ touch {STOP}; n=0; {waiting}; true; }} 2>/dev/null &&"


def _fetch(shell: Shell, script: str, into: Path) -> None:
    into.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=into) as packed:
        shell.run(script, "send the recordings, which it keeps", stdout=packed)
        packed.seek(0)
        has_begun = any(line == f"{BEGINS}\n".encode() for line in packed)
        try:
            if not has_begun:
                raise tarfile.ReadError("its login runs no commands")
            if packed.peek(1):
                _unpack(gzip.GzipFile(fileobj=packed, mode="rb"), into)
        except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error) as error:
            cause = f"the recordings did not arrive whole ({error})."
            raise WattathlonError(f"{shell.host}: {cause} It keeps them, and the same command tries again.") from None


def _unpack(stream: gzip.GzipFile, into: Path) -> None:
    """The far side is trusted with plain files inside its own folder, and no more."""
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for entry in archive:
            if entry.name.startswith("/") or ".." in Path(entry.name).parts:
                raise tarfile.ReadError(f"{entry.name!r} is outside its folder")
            if entry.isfile() and (content := archive.extractfile(entry)):
                (into / entry.name).parent.mkdir(parents=True, exist_ok=True)
                with (into / entry.name).open("wb") as file:
                    shutil.copyfileobj(content, file)
    stream.read()  # The checksum comes last.


def _take_in(recording: Path, arrived: Path, raw: Path, messages: str) -> None:
    if (raw / recording.name).exists():
        return
    for part in arrived.glob(f"{HOSTS_FOLDER}/*/{recording.name}"):
        (recording / HOSTS_FOLDER).mkdir(exist_ok=True)
        part.rename(recording / HOSTS_FOLDER / part.parent.name)
    if messages.strip():
        (recording / LAUNCH_LOG).write_text(messages, encoding="utf-8", errors="replace")
    for path in [*recording.rglob("*"), recording]:
        sync(path)
    recording.rename(raw / recording.name)
    sync(raw)
