"""Slurm's commands, here or on a login node. A job needs nothing of this side once it is queued."""

import shlex
from dataclasses import dataclass

from wattathlon.files import slug
from wattathlon.host import allocation
from wattathlon.host.agent import LEAD, QUEUED
from wattathlon.launch.shell import Shell, shells_of
from wattathlon.launch.shipping import far_folder, start_command
from wattathlon.launch.tickets import Ticket
from wattathlon.record.format import LAUNCH_LOG
from wattathlon.study.launching import Launching, Slurm

JOB_SCRIPT = "job"
ENDED = (
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
)
GONE = "GONE"
"""Slurm no longer knows of it, or never did."""
PART = "WATTATHLON-LOG"


@dataclass(frozen=True)
class State:
    name: str
    job: str = ""
    reason: str = ""

    @property
    def has_ended(self) -> bool:
        return self.name in (*ENDED, GONE)


def request_options(slurm: Slurm, nodes: int, minutes: int) -> list[str]:
    """Return what both sbatch and srun take. The user's own come last, and so win."""
    keys = ("partition", "account", "qos", "constraint", "reservation", "gres")
    stated = [f"--{key}={getattr(slurm, key)}" for key in keys if getattr(slurm, key)]
    whole = ["--exclusive"] if slurm.exclusive else []
    return [f"--nodes={nodes}", "--ntasks-per-node=1", f"--time={minutes}", *whole, *stated, *slurm.options]


def job_script(platform: Launching, others: int) -> str:
    """The first node works in the batch script itself, where a user's own `srun` would be."""
    start, own = (f"{start_command(platform, folder)} {QUEUED}" for folder in ('"$0"', '"$folder"'))
    placed = f'--nodes={others} --ntasks={others} --exclude="$SLURMD_NODENAME"'
    step = f"srun --overlap --mpi=none --cpu-bind=none --kill-on-bad-exit {placed}"
    on_others = f'sh -c {shlex.quote(f"exec {start} $((SLURM_PROCID + 1))")} "$folder"'
    return "\n".join(
        [
            "#!/bin/sh",
            "folder=$1",
            'cd "$folder" || exit 1',
            f"rm -f {LEAD}",
            f'echo "$(date +%s) $SLURM_JOB_ID" >{allocation.BEGUN}',
            f'scontrol -o show job "$SLURM_JOB_ID" >{allocation.JOB}',
            f'scontrol -o show node "$SLURM_JOB_NODELIST" >{allocation.NODES}',
            f'scontrol -o show partition "$SLURM_JOB_PARTITION" >{allocation.PARTITION}',
            f'squeue -a -h -t RUNNING -w "$SLURM_JOB_NODELIST" -o %A >{allocation.NEIGHBOURS}',
            "export SLURM_OVERLAP=1",
            *([f"({step} {on_others} </dev/null || kill $$) &"] if others else []),
            f"exec {own} 0",
            "",
        ]
    )


def submit(ticket: Ticket) -> str:
    """Queue a shipped launch, and return the job's id. Jobs of one name run one after the other."""
    slurm = ticket.place.slurm
    assert slurm is not None
    options = [
        *("--parsable", f"--job-name=wattathlon-{slug(ticket.platform)}", "--requeue"),
        *(f"--output={LAUNCH_LOG}", "--open-mode=append"),
        *([] if slurm.side_by_side else ["--dependency=singleton"]),
        *request_options(slurm, ticket.nodes + slurm.support_nodes, slurm.time_limit_min),
    ]
    script = f'cd {far_folder(ticket.place, ticket.id)} && sbatch {shlex.join(options)} {JOB_SCRIPT}.sh "$PWD"'
    printed = login_of(ticket.place).run(script, "queue the job: sbatch refused it")
    return printed.strip().rpartition("\n")[2].partition(";")[0]


def look(ticket: Ticket, heard: int) -> tuple[State, list[str]]:
    """Return the job's state, and the whole lines of its log after the first `heard`.

    It is found by its folder, so a connection that broke during `sbatch` loses no job.
    """
    log = f"{far_folder(ticket.place, ticket.id)}/{LAUNCH_LOG}"
    script = (
        """squeue -a -h -t all -u "$(id -un)" -o '%A|%T|%r|%Z' && """
        f"echo {PART} && {{ tail -n +{heard + 1} {log} 2>/dev/null; true; }}"
    )
    shell = login_of(ticket.place)
    jobs, _, printed = shell.run(script, "ask Slurm about the job").partition(f"{PART}\n")
    own = [line for line in jobs.splitlines() if line.rstrip().endswith(f"/{ticket.id}")]
    rows = [line.split("|", 3) for line in own if line.count("|") >= 3]
    state = State(rows[0][1], rows[0][0], rows[0][2]) if rows else _accounted(shell, ticket.job)
    return state, (printed if not state.has_ended else f"{printed}\n").split("\n")[:-1]


def login_of(platform: Launching) -> Shell:
    return shells_of(platform, 1)[0]


def _accounted(shell: Shell, job: str | None) -> State:
    """The controller forgets a job minutes after its end, and not every site keeps accounts."""
    script = f"sacct -n -X -P -o State -j {shlex.quote(job or '')} 2>/dev/null; true"
    words = shell.run(script, "ask Slurm about the job").split() if job else []
    return State(words[0] if words and words[0] in ENDED else GONE, job or "")
