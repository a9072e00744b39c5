"""Remembering the launches whose recordings are still on the far side.

A ticket is written before a launch and removed after its recordings are safe. It lies among the recordings, since
it cannot be derived, and it holds the way there, since the platform file may be edited meanwhile.
"""

import os
import time
from pathlib import Path

from pydantic import BaseModel

from wattathlon.errors import InputError
from wattathlon.files import read_json, slug, write_json
from wattathlon.host.order import Order
from wattathlon.study.launching import Launching

TICKETS = ".launches"
WAY_THERE = {"ssh", "slurm", "folder"}


class Ticket(BaseModel):
    id: str
    platform: str
    benchmark: str
    runs: list[str]
    nodes: int
    place: Launching
    made_ns: int
    job: str | None = None
    """Slurm's id, once that is known."""
    settings: str = ""
    """A fingerprint of what a job was queued with."""

    @classmethod
    def of(cls, order: Order, platform: Launching) -> "Ticket":
        return cls(
            id=f"{slug(order.platform)}-{os.urandom(6).hex()}",
            platform=order.platform,
            benchmark=order.benchmark,
            runs=[run.id for run in order.runs],
            nodes=order.nodes,
            place=Launching.model_validate(platform.model_dump(include=WAY_THERE)),
            made_ns=time.time_ns(),
        )

    def follow_moved_files(self, platform: Launching) -> bool:
        """Take the platform's ssh files in place of any that are gone, as after the study has moved."""
        then, now = self.place.ssh, platform.ssh
        if not (then and now and then.hosts == now.hosts):
            return False
        files = {key: getattr(then, key) for key in type(then).model_fields if key.endswith("_file")}
        gone = [key for key, path in files.items() if path and not os.path.exists(os.path.expanduser(path))]
        self.place.ssh = then.model_copy(update={key: getattr(now, key) for key in gone})
        return bool(gone)

    def path(self, raw: Path) -> Path:
        return raw / TICKETS / f"{self.id}.json"

    def save(self, raw: Path) -> None:
        write_json(self.path(raw), self.model_dump(mode="json"))


def tickets_in(raw: Path, platform: str | None = None) -> list[Ticket]:
    """The oldest comes first."""
    tickets = []
    for path in (raw / TICKETS).glob("[!.]*.json"):
        try:
            tickets.append(Ticket.model_validate(read_json(path)))
        except FileNotFoundError:
            continue
        except (OSError, ValueError):
            remedy = f"Copy what the far side's folder {path.stem} holds under raw/ to {raw}, and delete this file."
            raise InputError(f"{path}: this note of a launch is damaged. {remedy}") from None
    return sorted((one for one in tickets if platform in (None, one.platform)), key=lambda ticket: ticket.made_ns)
