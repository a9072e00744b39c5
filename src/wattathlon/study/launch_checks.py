"""Checking the keys of a platform file that say where it runs."""

import os
import shlex
from pathlib import PurePosixPath

from wattathlon.study.document import Document
from wattathlon.study.launching import Launching, Slurm, Ssh

OUR_OPTIONS = {
    **dict.fromkeys(("-N", "--nodes"), "`nodes`"),
    **dict.fromkeys(("-t", "--time"), "`time_limit_min`"),
    "--exclusive": "`exclusive`",
    **dict.fromkeys(("-D", "--chdir", "-o", "--output", "-e", "--error", "-J", "--job-name"), ""),
    **dict.fromkeys(("-a", "--array", "-M", "--clusters", "-W", "--wait", "--wrap", "--test-only"), ""),
}
"""The options of sbatch that the launcher relies on, each with the key to use instead."""


def check_launching(document: Document, platform: Launching, has_logs: bool) -> None:
    """Also fill in what follows from `launcher`, and make ssh's files independent of the working folder."""
    given = [key for key in Launching.model_fields if key in platform.model_fields_set and getattr(platform, key)]
    if has_logs and given:
        raise document.error(["logs"], f"a platform has logs or a launcher, not both. Remove them or `{given[0]}`.")
    if platform.launcher == "slurm" and platform.slurm is None:
        platform.slurm = Slurm()
    implied = "slurm" if platform.slurm else "ssh" if platform.ssh else "local"
    if platform.launcher not in (None, implied):
        remedy = "Add `ssh: HOST`." if implied == "local" else f"Write `launcher: {implied}`, or remove `{implied}`."
        raise document.error(["launcher"], f"it is `{platform.launcher}`, but the other keys say {implied}. {remedy}")
    for key in [] if platform.is_afar else set(given) - {"launcher"}:
        raise document.error([key], "it is for a far side. Add `ssh`, `slurm` or `python`, or remove it.")
    if platform.ssh:
        _check_ssh(document, platform.ssh, is_login=platform.slurm is not None)
    if platform.slurm:
        _check_slurm(document, platform.slurm)
    _check_files(document, platform)


def _check_ssh(document: Document, ssh: Ssh, is_login: bool) -> None:
    hosts = [*ssh.hosts, *ssh.support_hosts]
    if is_login and len(hosts) > 1:
        remedy = "Name only the login node, and ask for nodes with `slurm.nodes` and `slurm.support_nodes`."
        raise document.error(["ssh"], f"Slurm chooses the hosts. {remedy}")
    for host in hosts:
        if host.startswith("-") or not all(c.isalnum() or c in "@:/[]._%+-" for c in host):
            raise document.error(["ssh"], f"{host!r} is no host. Write an alias, user@host or ssh://user@host:port.")
        if hosts.count(host) > 1:
            raise document.error(["ssh"], f"{host} is listed twice, so its joules would count twice. Remove one.")
        if "://" not in host and host.count(":") == 1:
            raise document.error(["ssh"], f"ssh takes no port in this form. Write ssh://{host}")
    for name, value in ssh.options.items():
        if not name.isalnum():
            raise document.error(["ssh", "options", name], "this is no option's name. See `man ssh_config`.")
        if name.lower() == "stricthostkeychecking" and value.lower() not in ("yes", "accept-new"):
            remedy = "Use `accept-new`, log in once by hand, or give `known_hosts_file`."
            raise document.error(["ssh", "options", name], f"host keys are always checked. {remedy}")
    for name in ("identity_file", "known_hosts_file", "config_file"):
        if path := getattr(ssh, name):
            setattr(ssh, name, str((document.path.parent / os.path.expanduser(path)).absolute()))


def _check_slurm(document: Document, slurm: Slurm) -> None:
    for index, option in enumerate(slurm.options):
        name = option.partition("=")[0] if option.startswith("--") else option[:2]
        if not option.startswith("-") or " " in name:
            raise document.error(["slurm", "options", index], "write each option as one word: --mem=0.")
        if name in OUR_OPTIONS:
            remedy = f"Use the key {OUR_OPTIONS[name]}." if OUR_OPTIONS[name] else "Remove it."
            raise document.error(["slurm", "options", index], f"the launcher relies on {name}. {remedy}")


def _check_files(document: Document, platform: Launching) -> None:
    try:
        shlex.split(platform.wrapper if isinstance(platform.wrapper, str) else "")
    except ValueError as error:
        raise document.error(["wrapper"], f"{str(error).lower()}. Correct its quoting.") from None
    if platform.send and platform.workdir:
        raise document.error(["send"], "nothing is copied into a `workdir` of your own. Remove one of the two keys.")
    for index, name in enumerate(platform.send or []):
        parts = PurePosixPath(name).parts
        if not parts or parts[0] in ("/", "results") or ".." in parts or name.startswith("~"):
            raise document.error(["send", index], "name a file or folder inside the study folder, but not results.")
