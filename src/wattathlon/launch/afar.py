"""Getting a platform's runs measured on the far side, whatever an earlier command left there."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from wattathlon.errors import WattathlonError
from wattathlon.files import digest
from wattathlon.host.order import Order, alike, nodes_for
from wattathlon.launch import slurm
from wattathlon.launch.collecting import collect
from wattathlon.launch.listening import Listener
from wattathlon.launch.models import Models, wanted_by
from wattathlon.launch.orders import order_of
from wattathlon.launch.shell import Unreachable, last_lines, shells_of
from wattathlon.launch.shipping import files_to_send, ship
from wattathlon.launch.tethered import run_tethered
from wattathlon.launch.tickets import Ticket, tickets_in
from wattathlon.record.format import INCOMPLETE, Run
from wattathlon.study.launching import Launching
from wattathlon.study.plan import Job, Plan

FILLED = 0.8
"""The share of a job's time limit that its runs are expected to take. The rest is for starting and loading."""
POLL_S = (0.5, 30.0)
POLL_GROWTH = 1.3
PATIENCE_S = 600.0
"""How long a login node or Slurm's controller may be away while a job is awaited."""
MOST_FRUITLESS = 5
NOT_ITS_FAULT = ("PREEMPTED", "NODE_FAIL", "BOOT_FAIL", slurm.GONE)


@dataclass
class FarSide:
    plan: Plan
    name: str
    raw: Path
    left: Callable[[], list[tuple[Job, list[Run]]]]
    """What is still to be measured, by what `raw` holds now."""
    expected_s: Callable[[Job], float]
    on_end: Callable[[str, str, str], None]
    tell: Callable[[str], None]
    problems: list[str] = field(default_factory=list)
    _tried: set[str] = field(default_factory=set)
    _fruitless: int = 0

    def measure(self) -> None:
        """What goes wrong is told and kept in `problems`. Its runs stay pending."""
        try:
            for ticket in tickets_in(self.raw, self.name):
                if ticket.follow_moved_files(self.plan.platforms[self.name]):
                    ticket.save(self.raw)
                self._take_over(ticket)
            if self.plan.platforms[self.name].slurm:
                while ticket_to_await := self._queue_all():
                    self._await(ticket_to_await)
            else:
                while orders := self._orders():
                    self._launch(orders[0])
        except WattathlonError as error:
            self._note(str(error))
            for ticket in tickets_in(self.raw, self.name):
                self._note(
                    f"The same command collects what is left there. To give it up, delete {ticket.path(self.raw)}"
                )

    def _take_over(self, ticket: Ticket) -> None:
        """An earlier command's job is awaited later, if it has not ended and this side still queues jobs."""
        listener = Listener(lambda *_: None, lambda _: None)
        if ticket.place.slurm:
            state, lines = slurm.look(ticket, 0)
            if not state.has_ended:
                if not self.plan.platforms[self.name].slurm:
                    raise WattathlonError(f"job {state.job} is still {state.name.lower()}. Wait for it, or cancel it.")
                self._tell_if_outdated(ticket, state.job)
                return
            for line in lines:
                listener.hear(line)
        self._collect(ticket, listener.messages)
        self.tell(f"Collected an earlier launch of {ticket.benchmark}.")

    def _tell_if_outdated(self, ticket: Ticket, job: str) -> None:
        planned = {run.id for one in self.plan.jobs for run in one.runs}
        if planned.isdisjoint(ticket.runs):
            self.tell(f"Job {job} has only runs that the study no longer plans. To give it up: scancel {job}")
        elif ticket.settings not in ("", self._settings()):
            cause = "was queued before the platform file, `measure` or a sent file changed, and runs with the old ones."
            self.tell(f"Job {job} {cause} To use the new ones: scancel {job}")

    def _settings(self) -> str:
        platform = self.plan.platforms[self.name]
        tops = files_to_send(platform, self.plan.platform_paths[self.name], self.raw.parent.parent).values()
        sent = [path.stat() for top in tops for path in sorted([top, *top.rglob("*")]) if path.is_file()]
        launched = platform.model_dump(mode="json", include={*Launching.model_fields, "device", "threads"} - {"ssh"})
        return digest([launched, self.plan.study.measure.model_dump(), [(one.st_size, one.st_mtime) for one in sent]])

    def _collect(self, ticket: Ticket, messages: str = "") -> None:
        for note in collect(ticket, self.raw, messages):
            self.tell(note)

    def _orders(self) -> list[Order]:
        """Return an order for each launch that is needed. Two benchmarks may ask for the same run."""
        platform, orders = self.plan.platforms[self.name], []
        taken = self._tried | {run for ticket in tickets_in(self.raw, self.name) for run in ticket.runs}
        models = Models(self.plan, self.raw.parent.parent)
        for job, runs in self.left():
            runs = [run for run in runs if run.id not in taken]
            taken |= {run.id for run in runs}
            size = len(runs)
            if platform.slurm:
                each_s = platform.slurm.run_s or self.expected_s(job)
                size = max(1, int(FILLED * 60 * platform.slurm.time_limit_min / each_s))
            for group in alike(runs, partial(nodes_for, most=platform.most_nodes)):
                for own in (group[at : at + size] for at in range(0, len(group), size)):
                    named = {one.key: models.named(one) for one in wanted_by(own)}
                    nodes, token = nodes_for(own[0], platform.most_nodes), os.urandom(16).hex()
                    orders.append(replace(order_of(self.plan, job, own), nodes=nodes, token=token, models=named))
        return orders

    def _shipped(self, order: Order, **scripts: str) -> Ticket:
        platform = self.plan.platforms[self.name]
        ticket = Ticket.of(order, platform)
        ticket.settings = self._settings() if platform.slurm else ""
        for shell in shells_of(platform, order.nodes):
            ship(shell, platform, ticket.id, order, self.raw.parent.parent, **scripts)
        ticket.save(self.raw)
        return ticket

    def _launch(self, order: Order) -> None:
        """Each run is tried once, however its launch ends."""
        self._tried |= {run.id for run in order.runs}
        ticket, listener = self._shipped(order), Listener(self.on_end, self.tell)
        try:
            run_tethered(self.plan.platforms[self.name], ticket, listener)
        except Unreachable as error:
            self._note(f"{order.benchmark}: {error}")
            self._tried |= {run.id for _, runs in self.left() for run in runs}
        except WattathlonError as error:
            self._note(f"{order.benchmark}: {error}")
        self._collect(ticket, listener.messages)

    def _queue_all(self) -> Ticket | None:
        """Queue everything before waiting for anything, so that the user can leave. Return the next job to await."""
        platform = self.plan.platforms[self.name]
        for order in self._orders():
            ticket = self._shipped(order, job=slurm.job_script(platform, order.nodes + order.support_nodes - 1))
            try:
                ticket.job = slurm.submit(ticket)
            except Unreachable:
                raise
            except WattathlonError as error:
                # sbatch may also fail after it has queued the job.
                if slurm.look(ticket, 0)[0].has_ended:
                    self._give_up(ticket, f"{error}\n  Check `slurm` in {self.plan.platform_paths[self.name]}.")
                    self._collect(ticket)
                continue
            ticket.save(self.raw)
            self.tell(f"Queued job {ticket.job}: {len(ticket.runs)} run(s) of {ticket.benchmark}.")
        wanted = {run.id for _, runs in self.left() for run in runs}
        return next((one for one in tickets_in(self.raw, self.name) if wanted.intersection(one.runs)), None)

    def _await(self, ticket: Ticket) -> None:
        ended: list[str] = []

        def on_end(run_id: str, status: str, reason: str) -> None:
            ended.extend([run_id] * (status != INCOMPLETE))
            self.on_end(run_id, status, reason)

        listener = Listener(on_end, self.tell)
        state = self._watch(ticket, listener)
        self._collect(ticket, listener.messages)
        self._tried.update(ended)
        if set(ended) >= set(ticket.runs):
            return
        self._fruitless = 0 if ended else self._fruitless + 1
        job, said = f"job {state.job or ticket.job}", last_lines(listener.messages)
        ran_out = state.name == "TIMEOUT" or "done" in listener.events
        if (ran_out and ended) or (state.name in NOT_ITS_FAULT and self._fruitless < MOST_FRUITLESS):
            self.tell(f"Job {state.job or ticket.job} ended as {state.name} with runs left, which are queued again.")
        elif state.name == "TIMEOUT":
            self._give_up(ticket, f"{job} finished no run within its time limit. Raise `slurm.time_limit_min`.{said}")
        elif state.name == "CANCELLED":
            self._give_up(ticket, f"{job} was cancelled. Its finished runs are kept.")
        else:
            self._give_up(ticket, str(listener.error() or f"{job} ended as {state.name}.{said}"))

    def _watch(self, ticket: Ticket, listener: Listener) -> slurm.State:
        heard, wait_s, answered_s = 0, POLL_S[0], time.monotonic()
        while True:
            try:
                state, lines = slurm.look(ticket, heard)
            except WattathlonError:
                if time.monotonic() - answered_s > PATIENCE_S:
                    raise
            else:
                answered_s, heard = time.monotonic(), heard + len(lines)
                for line in lines:
                    listener.hear(line)
                if state.has_ended:
                    return state
                if state.name == "PENDING" and state.reason != "None":
                    later = "You may leave: the same command collects it later."
                    self.tell(f"Job {state.job} waits in the queue ({state.reason}). {later}")
            time.sleep(wait_s)
            wait_s = min(POLL_S[1], wait_s * POLL_GROWTH)

    def _give_up(self, ticket: Ticket, why: str) -> None:
        self._tried.update(ticket.runs)
        self._note(f"{ticket.benchmark}: {why}")

    def _note(self, problem: str) -> None:
        if not any(problem in known for known in self.problems):
            self.problems.append(problem)
            self.tell(problem)
