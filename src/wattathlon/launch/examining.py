"""Checking a platform from afar: the way there, its Python, and the devices and meters of each host."""

import os
import shlex
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

from wattathlon.errors import WattathlonError
from wattathlon.host.agent import EXAMINE
from wattathlon.host.examining import Findings
from wattathlon.host.order import Order
from wattathlon.launch.listening import Listener
from wattathlon.launch.shell import Shell, last_lines, shells_of
from wattathlon.launch.shipping import far_folder, ship, start_command
from wattathlon.launch.slurm import request_options
from wattathlon.study.launching import Launching, Slurm

QUEUEING_S = 60
LOOKING_MIN = 3


def examine_afar(platform: Launching, order: Order, study_folder: Path) -> Findings:
    shells, launch_id = shells_of(platform, platform.most_nodes), f"doctor-{os.urandom(6).hex()}"
    order, folder = replace(order, nodes=platform.most_nodes), far_folder(platform, launch_id)
    each = []
    for node, shell in enumerate(shells):
        start = f"{start_command(platform, folder)} {EXAMINE} {node}"
        try:
            ship(shell, platform, launch_id, order, study_folder)
            try:
                each.append(_in_a_job(shell, platform.slurm, start) if platform.slurm else _findings(shell, start))
            finally:
                with suppress(WattathlonError):
                    shell.run(f"rm -rf {folder}", "clear up")
            each[-1].launcher[:0] = [f"Reached {shell.host}."] if shell.ssh else []
        except WattathlonError as error:
            each.append(Findings(shell.host, problems=[str(error)]))
    first, *others = each
    for other in others:
        first.meters += [{**meter, "name": f"{other.host}/{meter['name']}"} for meter in other.meters]
        first.missing += [f"{other.host}: {text}" for text in other.missing if text not in first.missing]
        first.problems += [f"{other.host}: {text.removeprefix(f'{other.host}: ')}" for text in other.problems]
        first.launcher += other.launcher
    hosts = [one.host for one in each]
    first.problems += [f"{host} is listed twice. List each host once." for host in set(hosts) if hosts.count(host) > 1]
    return first


def _in_a_job(shell: Shell, slurm: Slurm, start: str) -> Findings:
    """Only a compute node has the devices. If none is free soon, the login node shows at least the Python."""
    largest = shlex.join(request_options(slurm, slurm.nodes + slurm.support_nodes, slurm.time_limit_min))
    verdict = shell.run(f"sbatch --test-only {largest} --wrap=true 2>&1", "queue such a job: sbatch would refuse it")
    brief = shlex.join(request_options(slurm, 1, min(LOOKING_MIN, slurm.time_limit_min)))
    try:
        findings = _findings(shell, f"srun --immediate={QUEUEING_S} --job-name=wattathlon-doctor {brief} {start}")
    except WattathlonError as error:
        if "Unable to allocate resources" not in str(error):
            raise
        findings = Findings(shell.host, missing=[f"No node was free within {QUEUEING_S} s to look at its meters."])
        try:
            findings.python = _findings(shell, start).python
        except WattathlonError as on_login:
            findings.missing.append(f"On the login node, which may differ: {on_login}")
    findings.launcher.append(f"Slurm would take its largest job:{last_lines(verdict)}")
    return findings


def _findings(shell: Shell, start: str) -> Findings:
    listener = Listener(lambda *_: None, lambda _: None)
    for line in shell.run(f"{start} 2>&1; true", "examine itself").splitlines():
        listener.hear(line)
    if "findings" not in listener.events:
        what = "the examination failed" if "started" in listener.events else "Python did not start"
        raise listener.error() or WattathlonError(f"{shell.host}: {what}.{last_lines(listener.messages)}")
    return Findings(**{one.name: listener.events["findings"][one.name] for one in fields(Findings)})
