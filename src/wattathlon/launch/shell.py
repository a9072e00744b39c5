"""Running shell scripts of our own here or over ssh, with users' text kept as text."""

import re
import shlex
import subprocess
from dataclasses import dataclass
from typing import IO, Any

from wattathlon.errors import WattathlonError
from wattathlon.files import decode
from wattathlon.host.tether import event_in
from wattathlon.record.secrets import without_secrets
from wattathlon.study.launching import Launching, Ssh

BEGINS = "WATTATHLON-OUTPUT"
"""A login may print anything first."""
LAST_LINES = 12
TIMEOUT_S = 300.0
SSH_FAILED = 255
FIXED_OPTIONS = {"BatchMode": "yes", "RemoteCommand": "none", "RequestTTY": "no"}
USUAL_OPTIONS = {
    "StrictHostKeyChecking": "yes",
    "ConnectTimeout": "30",
    "ServerAliveInterval": "15",
    "ServerAliveCountMax": "4",
}
REMEDIES = {
    "IDENTIFICATION HAS CHANGED": "Its host key has changed. Ask its administrator before you trust the new one.",
    "Host key verification failed": "Its host key is not known. Log in once to check it, or give `known_hosts_file`.",
    "Permission denied": "No password can be typed. Give `identity_file`, use ssh-agent, or open a ControlMaster.",
}
_VARIABLE = re.compile(r"^~(?=/|$)|\$\{([A-Za-z_]\w*)\}|\$([A-Za-z_]\w*)", re.ASCII)


class Unreachable(WattathlonError):
    """Nothing can be launched there for now."""


def far_word(text: str) -> str:
    """Quote a word so that the far side's shell fills in `~` and `$NAME`, and nothing else."""
    parts, at = [], 0
    for found in _VARIABLE.finditer(text):
        parts += [text[at : found.start()] and shlex.quote(text[at : found.start()])]
        parts += [f'"${{{found[1] or found[2] or "HOME"}:?is not set}}"']
        at = found.end()
    return "".join([*parts, shlex.quote(text[at:]) if text[at:] or not parts else ""])


def last_lines(text: str) -> str:
    """Return the end of what the far side printed, indented, to follow a message."""
    lines = [line.rstrip() for line in text.splitlines() if line.strip() and not event_in(line)]
    printable = ("".join(filter(str.isprintable, line))[:500] for line in lines[-LAST_LINES:])
    return without_secrets("".join(f"\n  | {line}" for line in printable))


@dataclass(frozen=True)
class Shell:
    ssh: Ssh | None = None
    host: str = "this host"

    def command(self, script: str) -> list[str]:
        script = f"printf '\\n{BEGINS}\\n'; {script}"
        if self.ssh is None:
            return ["sh", "-c", script]
        # Clusters set the PATH to sbatch, and variables such as SCRATCH, only in a login shell.
        login = f'exec "$(command -v bash || echo sh)" -l -c {shlex.quote(script)}'
        # The user's shell may be csh or fish, where `!`, `\` and line breaks are not safe even in quotes.
        plain = "".join(
            chr(byte) if re.match(rb"[\w ./,:;=+&|<>()\[\]{}*?#@~-]", bytes([byte])) else f"\\{byte:03o}"
            for byte in login.encode(errors="surrogateescape")
        )
        return [*self._ssh(self.ssh), f"""sh -c 'eval "$(printf "{plain}")"'"""]

    def run(self, script: str, doing: str, stdin: bytes | IO[bytes] = b"", stdout: IO[bytes] | None = None) -> str:
        """Return what the script printed, unless that goes to `stdout`. Transfers have no time limit."""
        given: dict[str, Any] = {"input": stdin} if isinstance(stdin, bytes) else {"stdin": stdin}
        timeout_s = None if stdout or not isinstance(stdin, bytes) else TIMEOUT_S
        try:
            done = subprocess.run(
                self.command(script),
                **given,
                stdout=stdout or subprocess.PIPE,
                stderr=subprocess.PIPE,
                timeout=timeout_s,
            )
        except subprocess.TimeoutExpired:
            raise Unreachable(f"{self.host} took over {TIMEOUT_S:g} s to {doing}. Try again later.") from None
        except OSError as error:
            raise Unreachable(f"{error.filename}: {error.strerror}. Install OpenSSH's client.") from None
        printed = (done.stdout or b"").decode(errors="replace").partition(f"\n{BEGINS}\n")
        if done.returncode:
            raise self.failure(done.returncode, f"could not {doing}", printed[2] + decode(done.stderr))
        if stdout is None and not printed[1]:
            raise Unreachable(f"{self.host}: its login runs no commands.{last_lines(printed[0] + decode(done.stderr))}")
        return printed[2]

    def failure(self, status: int, what: str, said: str) -> WattathlonError:
        if self.ssh is None or status != SSH_FAILED:
            return WattathlonError(f"{self.host}: {what} (status {status}).{last_lines(said)}")
        usual = "Check `ssh.hosts` and the network. The same command goes on from here."
        remedy = next((remedy for sign, remedy in REMEDIES.items() if sign in said), usual)
        return Unreachable(f"{self.host}: ssh failed. {remedy}{last_lines(said)}")

    def _ssh(self, ssh: Ssh) -> list[str]:
        """Of an option that is given twice, ssh takes the first."""
        files = {"IdentityFile": ssh.identity_file, "UserKnownHostsFile": ssh.known_hosts_file}
        quoted = {
            key: '"' + re.sub(r'(["\\])', r"\\\1", path).replace("%", "%%") + '"' for key, path in files.items() if path
        }
        options = [pair for group in (FIXED_OPTIONS, quoted, ssh.options, USUAL_OPTIONS) for pair in group.items()]
        config = ["-F", ssh.config_file] if ssh.config_file else []
        return ["ssh", *config, *(f"-o{key}={value}" for key, value in options), "--", self.host]


def shells_of(platform: Launching, nodes: int) -> list[Shell]:
    """Return a shell for each host that is reached, by node. Slurm reaches its nodes by itself."""
    if platform.ssh is None:
        return [Shell()]
    return [Shell(platform.ssh, host) for host in [*platform.ssh.hosts[:nodes], *platform.ssh.support_hosts]]
