"""A real sshd and a real Slurm on loopback, which end with everything that they started. Linux only.

`sshd`
- Sessions start in `home`, which is their HOME. A login shell reads /etc/profile, which may reset PATH.
- With `host_name`, a session can resolve its own name and `localhost`, and no other host's: set `lead_address`.
- `clock_shift_s` moves the wall clock by libfaketime, so only for programs that keep LD_PRELOAD and
  LD_LIBRARY_PATH. The monotonic clock is then 100,000 s ahead, by a time namespace.

`slurm`
- Clients need `environment`. To reach Slurm over ssh, pass it to `sshd`.
- The nodes are `node1`, `node2`…, which are their host names too. Each has 2 CPUs and its own host lock.
- Jobs inherit the HOME of whoever submits them, so give a platform a `folder`.
- `main` is the default partition. `shared` never grants `--exclusive`: `squeue -o %h` says YES, not NO.
- A job in `urgent` that needs the CPUs cancels one in `main`, which ends as PREEMPTED, and puts one in `requeue` back
  in the queue. Slurm holds a requeued job for a while: `scontrol update JobId=N StartTime=now` frees it.
- SIGKILL follows SIGTERM after 2 s. Time limits are whole minutes, and are checked every 30 s.
- There is no accounting, so no `sacct`: `squeue --states=all` lists a finished job for 5 minutes.

Both have `strays()`, the processes that sessions or jobs have left running.
"""

import getpass
import os
import shlex
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from helpers import wait_until
from servers import accepts, free_port, program

UPTIME_SHIFT_S = 100_000
DAEMONS = {"sshd", "sshd-session", "munged", "slurmctld", "slurmscriptd", "slurmd", "unshare"}
# libfaketime 0.9.10 shifts a monotonic deadline that it should leave alone, so Python 3.11's `time.sleep` fails.
TRUE_SLEEP = """
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>
int clock_nanosleep(int clock, int flags, const void *until, void *left) {
    return syscall(SYS_clock_nanosleep, clock, flags, until, left) ? errno : 0;
}
"""


def _output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == 0, f"{command} exited with {done.returncode}: {done.stderr}"
    return done.stdout


def _write_script(path, *lines):
    path.write_text("\n".join(["#!/bin/sh", *lines, ""]))
    path.chmod(0o755)
    return path


def _as_host(folder, name, peers=(), other_clock=False):
    """Return the words that run a command on a host of that name, which resolves its peers and asks no name server."""
    (folder / f"{name}.hosts").write_text(f"127.0.0.1 {' '.join(dict.fromkeys(['localhost', name, *peers]))}\n")
    (folder / f"{name}.nsswitch").write_text("passwd: files\ngroup: files\nshadow: files\nhosts: files\n")
    is_root = os.geteuid() == 0
    # The servers must not take themselves for root in a namespace where they could not change user.
    as_user = "" if is_root else f"unshare --map-user={os.geteuid()} --map-group={os.getegid()}"
    enter = (
        'hostname "$1" && mount --bind "$0/$1.hosts" /etc/hosts && mount --bind "$0/$1.nsswitch" /etc/nsswitch.conf'
        f' && shift && exec {as_user} "$@"'
    )
    words = [program("unshare"), *([] if is_root else ["-r"]), "--uts", "--mount"]
    if other_clock:
        # libfaketime leaves files in /dev/shm when a process is killed.
        enter = f"mount -t tmpfs tmpfs /dev/shm && {enter}"
        words += ["--time", f"--monotonic={UPTIME_SHIFT_S}", f"--boottime={UPTIME_SHIFT_S}", "--fork"]
    words += ["sh", "-c", enter, str(folder), name]
    trial = subprocess.run([*words, "true"], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"a second host needs namespaces: {trial.stderr.strip()}")
    return words


@contextmanager
def _kept(command, ready, log, **options):
    """Run a server under `keeper.py` until the block ends, and yield the keeper."""
    with log.open("w") as output:
        keeper = psutil.Popen(
            [sys.executable, Path(__file__).with_name("keeper.py"), *map(str, command)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **options,
        )
    try:
        wait_until(lambda: keeper.poll() is not None or ready())
        assert keeper.poll() is None, log.read_text()
        yield keeper
    finally:
        keeper.stdin.close()
        keeper.wait(30)


def _descendants(keeper):
    """Return the name of each living process under a keeper."""
    names = {}
    for process in keeper.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                names[process] = process.name()
    return names


def _strays(*keepers):
    return [each for keeper in keepers for each, name in _descendants(keeper).items() if name not in DAEMONS]


@dataclass
class Sshd:
    port: int
    url: str
    identity_file: Path
    known_hosts_file: Path
    config_file: Path
    home: Path
    keeper: psutil.Popen
    pid_file: Path

    def run(self, command):
        """Run a shell command there, and return its output."""
        return _output(program("ssh"), "-F", self.config_file, self.url, command, stdin=subprocess.DEVNULL)

    def cut(self):
        """End the open connections, and leave their commands running."""
        listener = int(self.pid_file.read_text())
        for process, name in _descendants(self.keeper).items():
            if name.startswith("sshd") and process.pid != listener:
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    def strays(self):
        return _strays(self.keeper)


def _shifted_clock(folder, shift_s):
    """Return the variables with which libfaketime shifts the wall clock, and no other."""
    faketime = _output(program("faketime"), "-m", "-f", "+0", "printenv", "LD_PRELOAD").strip()
    _output(program("cc"), "-shared", "-fPIC", "-xc", "-o", folder / "true_sleep.so", "-", input=TRUE_SLEEP)
    return {
        "LD_LIBRARY_PATH": folder,
        "LD_PRELOAD": f"true_sleep.so:{faketime}",
        "FAKETIME": f"{shift_s:+f}",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # It would make each wait for Python's lock take long.
        "NO_FAKE_STAT": "1",
    }


@contextmanager
def sshd(folder, *, host_name=None, clock_shift_s=0, environment=None):
    """Run an ssh server that lets this user in with a throw-away key."""
    server, port, user = program("sshd"), free_port(), getpass.getuser()
    folder = Path(folder).resolve()
    home, identity, host_key = folder / "home", folder / "identity", folder / "host_key"
    known_hosts, config, pid_file = folder / "known_hosts", folder / "ssh_config", folder / "sshd.pid"
    home.mkdir(parents=True)
    for key in identity, host_key:
        _output(program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key)
    known_hosts.write_text(f"[127.0.0.1]:{port} {host_key.with_suffix('.pub').read_text()}")
    config.write_text(
        f'IdentityFile "{identity}"\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n'
        f'UserKnownHostsFile "{known_hosts}"\nGlobalKnownHostsFile /dev/null\nStrictHostKeyChecking yes\n'
        "UpdateHostKeys no\n"
    )
    variables = {
        "WATTATHLON_HOST_LOCK": folder / "host.lock",
        **(_shifted_clock(folder, clock_shift_s) if clock_shift_s else {}),
        **(environment or {}),
    }
    session = _write_script(
        folder / "session",
        "cd || exit",
        *(f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()),
        'exec "$SHELL" -c "$SSH_ORIGINAL_COMMAND"',
    )
    (folder / "sshd_config").write_text(
        f'ListenAddress 127.0.0.1:{port}\nHostKey "{host_key}"\nPidFile "{pid_file}"\n'
        f'AuthorizedKeysFile "{identity}.pub"\nAllowUsers {user}\nAuthenticationMethods publickey\n'
        "StrictModes no\nUsePAM no\nPermitUserRC no\nDisableForwarding yes\nPrintLastLog no\n"
        # The default key exchange costs a fifth of a second for each connection.
        "KexAlgorithms curve25519-sha256\n"
        f'SetEnv "HOME={home}"\nForceCommand exec {shlex.quote(str(session))}\n'
    )
    if os.geteuid() == 0:
        # As root, sshd insists on this empty folder, which its service would make.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    prefix = []
    if host_name or clock_shift_s:
        prefix = _as_host(folder, host_name or os.uname().nodename, other_clock=bool(clock_shift_s))
    command = [*prefix, server, "-D", "-e", "-f", folder / "sshd_config"]
    with _kept(command, pid_file.exists, folder / "sshd.log") as keeper:
        yield Sshd(port, f"ssh://{user}@127.0.0.1:{port}", identity, known_hosts, config, home, keeper, pid_file)


SLURM_CONF = """\
ClusterName=loopback
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
SlurmdParameters=config_overrides
TaskProlog={folder}/prolog
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
KillWait=2
ReturnToService=2
{nodes}
PartitionName=DEFAULT Nodes=ALL State=UP MaxTime=INFINITE PriorityTier=1
PartitionName=main Default=YES
PartitionName=shared OverSubscribe=FORCE
PartitionName=requeue PreemptMode=REQUEUE
PartitionName=urgent PriorityTier=2 PreemptMode=OFF
"""


@dataclass
class Slurm:
    environment: dict
    nodes: list
    keepers: list

    def run(self, *command):
        """Run one of Slurm's commands, and return its output."""
        return _output(*command, env=os.environ | self.environment, cwd=Path(self.environment["SLURM_CONF"]).parent)

    def strays(self):
        return _strays(*self.keepers)


@contextmanager
def slurm(folder, *, nodes=1):
    """Run a Slurm cluster whose nodes are all idle."""
    munged, slurmctld, slurmd, _ = map(program, ["munged", "slurmctld", "slurmd", "sbatch"])
    folder = Path(folder).resolve()
    (folder / "state").mkdir(parents=True)
    names = [f"node{number + 1}" for number in range(nodes)]
    ports = set()
    while len(ports) <= nodes:
        ports.add(free_port())
    port = ports.pop()
    lines = [f"NodeName={name} NodeAddr=127.0.0.1 Port={ports.pop()} CPUs=2 RealMemory=8000" for name in names]
    conf = folder / "slurm.conf"
    conf.write_text(SLURM_CONF.format(folder=folder, port=port, user=getpass.getuser(), nodes="\n".join(lines)))
    _write_script(
        folder / "prolog", f'echo export WATTATHLON_HOST_LOCK={shlex.quote(str(folder))}"/$SLURMD_NODENAME.lock"'
    )
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    cluster = Slurm({"SLURM_CONF": str(conf)}, names, [])
    with ExitStack() as stack:

        def start(name, command, ready):
            kept = _kept(command, ready, folder / f"{name}.log", env=os.environ | cluster.environment, cwd=folder)
            cluster.keepers.append(stack.enter_context(kept))

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        munge = [*_as_host(folder, "localhost", names), munged, "--foreground", "--force", *files]
        start("munged", [*munge, f"--socket={folder}/munge.socket"], (folder / "munge.socket").exists)
        start("slurmctld", [*_as_host(folder, "localhost", names), slurmctld, "-D", "-c"], lambda: accepts(port))
        for name in names:
            start(name, [*_as_host(folder, name, names), slurmd, "-D", "-N", name], (folder / f"{name}.pid").exists)
        wait_until(lambda: set(cluster.run("sinfo", "--noheader", "--format=%t").split()) == {"idle"})
        yield cluster
