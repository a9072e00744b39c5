"""The keys of a platform file that say where its benchmarks run, and with which Python."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from wattathlon.schema import Count, Name, Names, Positive, Section, refuse_boolean

Words = Annotated[list[Name], Field(min_length=1)]


class Ssh(Section):
    """How to reach the far side. Your own ssh configuration applies too. Files are relative to the platform file."""

    hosts: Names
    """As ssh takes them: an alias, `user@host` or `ssh://user@host:port`. The first leads, or calls sbatch."""
    support_hosts: list[Name] = []
    """Hosts that are metered with every run, and run no workload."""
    identity_file: Name | None = None
    """The private key to log in with."""
    known_hosts_file: Name | None = None
    """The hosts' keys, which are always checked."""
    config_file: Name | None = None
    """An ssh configuration, in place of your own."""
    options: dict[Name, Name] = {}
    """More of ssh's options, such as `ProxyJump`."""


class Slurm(Section):
    """What to ask Slurm for."""

    partition: Name | None = None
    """As `sbatch --partition`."""
    account: Name | None = None
    """As `sbatch --account`."""
    qos: Name | None = None
    """As `sbatch --qos`."""
    constraint: Name | None = None
    """As `sbatch --constraint`."""
    reservation: Name | None = None
    """As `sbatch --reservation`."""
    gres: Name | None = None
    """For each node, such as `gpu:a100:4`."""
    nodes: Count = 1
    """The most nodes that a run may work on. A job asks for as many as its runs need."""
    support_nodes: Annotated[int, Field(ge=0), BeforeValidator(refuse_boolean)] = 0
    """Further nodes in each job, which are metered and run no workload."""
    exclusive: bool = True
    """Ask for whole nodes. If they are not granted, the nodes' meters are marked as shared."""
    time_limit_min: Count = 60
    """The longest job. A sweep is split to fit."""
    run_s: Positive | None = None
    """How long a run takes, for splitting a sweep. By default as long as finished runs, or else as `measure` asks."""
    side_by_side: bool = False
    """Let this platform's jobs run at the same time. Only where no meter or server is common to them."""
    options: list[Name] = []
    """More of sbatch's options, each as one word: `--mem=0`."""


def _as_ssh(value: Any) -> Any:
    return {"hosts": value} if isinstance(value, str | list) else value


class Launching(Section):
    launcher: Literal["local", "ssh", "slurm"] | None = None
    """By default `slurm` or `ssh` if that key is given, and otherwise `local`, unless there are `logs`."""
    ssh: Annotated[Ssh, BeforeValidator(_as_ssh, json_schema_input_type=Ssh | str | list[str])] | None = None
    """A host, a list of hosts, or these keys. With `slurm`, where `sbatch` is called."""
    slurm: Slurm | None = None
    """What to ask Slurm for. Benchmarks then run as its jobs."""
    python: Name | None = None
    """The platform's own interpreter, 3.8 or later. By default `python3`, or the workflow's own on this host with no
    `setup` or `wrapper`. Given as a path, its folder comes first on a command's PATH."""
    setup: Names | None = None
    """Shell commands that run before the interpreter starts, in a `bash` login shell: `module load pytorch`. They are
    not stored in recordings."""
    wrapper: Name | Words | None = None
    """What the interpreter runs inside: `apptainer exec --nv --bind {folder} image.sif`. No shell reads it. A container
    must mount `{folder}` at the same path."""
    folder: Name = "~/.wattathlon"
    """Where the far side keeps the shipped code, and recordings until they are collected. With Slurm, the login and
    compute nodes must share it."""
    workdir: Name | None = None
    """The working folder, in place of `send`. By default a new one with the files of `send`, or the study folder on
    this host with no `send` or `wrapper`."""
    send: Names | None = None
    """Files and folders of the study folder to copy to the far side's working folder, such as a `command`'s script."""
    lead_address: Name | None = None
    """The address at which the other nodes reach the first. By default its host name."""

    @property
    def is_afar(self) -> bool:
        """Tell whether its benchmarks run in another Python than the workflow's."""
        return bool(self.ssh or self.slurm or self.python or self.setup or self.wrapper)

    @property
    def works_in_study_folder(self) -> bool:
        """Another host or a container may not see that folder."""
        return not (self.ssh or self.slurm or self.wrapper or self.send or self.workdir)

    @property
    def support_count(self) -> int:
        return self.slurm.support_nodes if self.slurm else len(self.ssh.support_hosts) if self.ssh else 0

    @property
    def most_nodes(self) -> int:
        """Count the nodes that a run may work on."""
        return self.slurm.nodes if self.slurm else len(self.ssh.hosts) if self.ssh else 1

    def to_store(self) -> dict[str, Any]:
        """Return the keys for a recording. People put tokens in `setup`."""
        return self.model_dump(mode="json", exclude_unset=True, exclude={"setup"})
