"""The schema of study and platform files."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from wattathlon.host.arranging import CONSTANT as CONSTANT
from wattathlon.projection.settings import Projection
from wattathlon.readers.layout import Layout, Unit
from wattathlon.readers.phase_pattern import Phases
from wattathlon.schema import (
    Count,
    Name,
    Names,
    NotNegative,
    Period,
    Positive,
    Section,
    refuse_boolean,
    seconds_between,
)
from wattathlon.simulation.settings import Simulation
from wattathlon.study.analysis import Analysis as Analysis
from wattathlon.study.launching import Launching
from wattathlon.study.measure import Measure as Measure
from wattathlon.study.publication import Publication

Boundary = Literal["accelerator", "node", "system"]
MAX_RATE_HZ = 1000


class Benchmark(Section):
    """A named workload with a grid of parameters."""

    workload: Name
    """`llm`, `endpoint`, `training`, `primitive`, `collective`, `command`, `idle` or `square_wave`."""
    command: str | list[str] | None = None
    """For the workload `command`: what to run. `{name}` stands for a parameter, or for `{seed}`."""
    phases: Phases | None = None
    """For `command`: `cerebras`, `mllog`, or by phase the lines of its output at which it begins and ends."""
    each_node: bool = False
    """For `command`: run it on every node of the run, and not only on the first."""
    grid: dict[str, Any] = {}
    """Each parameter's value, or its list of values. Every combination is a point."""
    on_accelerator: dict[str, Any] = {}
    """Entries that replace those of `grid` where the device is not a CPU."""
    on_platform: dict[Name, dict[str, Any]] = {}
    """By platform, entries that replace those of `grid` and `on_accelerator` there."""
    exclude: list[dict[str, Any]] = []
    """Points to leave out: those that match every parameter of an entry. A list matches any of its values."""
    repeats: Count | None = None
    """Replaces the study's `repeats`."""
    platforms: Names | None = None
    """Runs it only on these platforms."""


class Study(Publication):
    """What to run where."""

    title: Name = "Wattathlon study"
    """Shown in the report and in an archive."""
    description: str = ""
    """Shown in the report."""
    seed: Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(refuse_boolean)] = 0
    """Seeds weights, inputs and the order of runs."""
    repeats: Count = 1
    """How often each point runs. One repeat of every point runs before the second, in a seeded order."""
    platforms: Names
    """Names of platform files, or paths that end in `.yaml`. A name is looked for in `platforms/` beside the study
    file, one level up, and in the study folder's `config`."""
    benchmarks: dict[Name, Benchmark] = {}
    """By name, the work to measure. A study of logs alone needs none."""
    data_folder: Name | None = None
    """Holds a copy of each platform's `dataset`, so that nothing is downloaded. Relative to the study file."""
    model_cache: Name | None = None
    """Where `wattathlon prepare` puts models, relative to the study file. By default Hugging Face's own cache."""
    measure: Measure = Measure()
    """How long warm-up, settling and looped phases last."""
    analysis: Analysis = Analysis()
    """Settings of the tables and figures. Changing them measures nothing again."""
    projection: Projection | None = None
    """Adds devices that are known only from their datasheets."""


class Access(Section):
    """How to reach a server. Files are relative to the platform file."""

    url: Name | None = None
    """The server's address, for `redfish` and `prometheus`."""
    address: Name | None = None
    """A host, or `host:port`."""
    user: Name | None = None
    """The name to log in with."""
    password_env: Name | None = None
    """The environment variable that holds the password."""
    password_file: Name | None = None
    """The file that holds the password."""
    token_env: Name | None = None
    """The environment variable that holds the token."""
    token_file: Name | None = None
    """The file that holds the token."""
    ca_file: Name | None = None
    """Certificates to trust in place of the system's."""
    verify_tls: bool = True
    """False accepts any certificate."""
    timeout_s: Positive | None = None
    """How long to wait for an answer. Each source has a default of its own."""


class Connection(Access):
    """How to read a meter that cannot be found, only declared. Each source takes some of these keys."""

    rate_hz: Annotated[Positive, Field(le=MAX_RATE_HZ)] | None = None
    """Samples a second, at most. Each source has a default of its own."""
    command: str | list[str] | None = None
    """For `command`: what prints the reading."""
    pattern: Name | None = None
    """For `command`: a regular expression whose first group is the number."""
    chassis: Name | None = None
    """For `redfish`: the id of the chassis."""
    pdu: Name | None = None
    """For `redfish`: the id of the PDU. For `snmp`: the number of the unit in a chain."""
    outlets: Annotated[list[Name], Field(min_length=1)] | None = None
    """For a PDU: read these outlets in place of the whole."""
    cipher_suite: Annotated[int, Field(ge=0, le=17), BeforeValidator(refuse_boolean)] | None = None
    """For `ipmi`: the cipher suite that `ipmitool` asks for."""
    vendor: Name | None = None
    """For `snmp`: the make of PDU."""
    oid: Name | None = None
    """For `snmp`: your own OID, in place of `vendor`. It needs `unit`."""
    community_env: Name | None = None
    """For SNMP version 2c: the environment variable that holds the community."""
    community_file: Name | None = None
    """The file that holds the community."""
    privacy_env: Name | None = None
    """For SNMP version 3: the environment variable that holds the privacy passphrase."""
    privacy_file: Name | None = None
    """The file that holds the privacy passphrase."""
    authentication: Name | None = None
    """For SNMP version 3: the authentication protocol."""
    options: dict[str, Any] | None = None
    """For a plug-in's source."""


class Description(Section):
    """What is known about a meter. Changing it measures nothing again."""

    subsystem: Name | None = None
    """`accelerator`, `cpu`, `memory`, `module`, `node`, `unattributed` (a PDU or wall meter) or a name of your own. It
    gets what the meter reads less what its children read."""
    host: Name | None = None
    """The host that it meters, if that is not the recorder's."""
    counted: bool | None = None
    """False keeps it out of every total."""
    shared: bool | None = None
    """True where other work draws from it too."""
    encloses: str | None = None
    """What it meters, in words."""
    current: Literal["AC", "DC"] | None = None
    """`AC` before the power supply, or `DC` after it."""
    refresh_s: Period | None = None
    """How often it takes a new value."""
    window_s: Period | None = None
    """How long a mean each reading is."""
    accuracy: Annotated[Positive, Field(lt=1)] | None = None
    """The gain error that 95% of such meters stay within, as a fraction: 0.05 for 5%."""
    clock_uncertainty_s: Annotated[NotNegative, seconds_between(0, 1e8)] | None = None
    """How far its clock may be from the workload's, at 95%, once `clock_offset_s` is taken off."""
    basis: Literal["modelled", "simulated", "declared"] | None = None
    """For readings that were not measured."""
    max_gap_s: Period | None = None
    """A gauge is not interpolated across a longer gap."""
    wrap: Positive | None = None
    """The reading at which a counter starts again."""
    max_w: Positive | None = None
    """The most that the load can draw, which tells a wrap from a reset."""
    coarse: bool | None = None
    """True for a counter whose steps are so large that it stands still under load."""
    can_be_off: bool | None = None
    """True where 0 W throughout is a reading, as at a switched-off outlet."""
    volts: Positive | None = None
    """For a meter that reads amperes. Its watts then have the basis `modelled`."""
    power_factor: Annotated[Positive, Field(le=1)] | None = None
    """For a meter that reads amperes or volt-amperes. Without it the energy is missing, and a warning gives its upper
    bound."""
    idle_w_per_cpu: NotNegative | None = None
    """For `cpu-model`: the watts of an idle logical CPU, in place of 0.74."""
    busy_w_per_cpu: Positive | None = None
    """For `cpu-model`: the watts of a busy logical CPU, in place of 3.5."""


class MeterSettings(Description, Connection):
    """Selects or declares a meter. With neither `source` nor `sensor`, the entry's name selects it."""

    source: Name | None = None
    """A source of meters, `log`, or an entry of `telemetry`."""
    sensor: Name | None = None
    """A pattern such as `package-*`, or a GPU's UUID or its start. A GPU named by UUID is always recorded. For `ipmi`
    and `redfish`, the sensor to read."""
    parent: Name | None = None
    """The entry whose reading includes this one's. `null` makes it a root."""
    each_host: bool | None = None
    """For a declared meter: every host reads its own. `{host}` in `url`, `address` or `command` is that host's name."""
    same_as: Name | None = None
    """Another entry that reads the same load, as two nodes in one chassis do. That one is counted, and this one checks
    it."""
    unit: Unit | None = None
    """What a reading is, where the source does not say: `W`, `J` or `Wh` with a prefix, `A`, `VA`, or a multiple such
    as `0.01 kW`."""
    watts: NotNegative | None = None
    """For `constant`: the power that you declare."""


class LogEntry(Layout):
    """One run that someone else recorded."""

    path: Name
    """Relative to the platform file, with `~` and `${VARIABLE}`. Or in its `dataset`, with `*` for several runs."""
    benchmark: Name
    """Runs of one benchmark are compared with each other: name the model and the scenario."""
    parameters: dict[str, Any] = {}
    """What the run was, such as `{scenario: Offline}`. They are taken on trust."""
    timezone: Name | None = None
    """The zone of times that state none: `Europe/Berlin` or `UTC+1`. Needed to join another clock, or across a change
    of summer time."""


class Telemetry(Access, Layout):
    """Readings that the site keeps. They are fetched after the runs, and joined to them by time."""

    source: Literal["file", "prometheus", "slurm", "dcdb"] = "file"
    """Where the readings come from."""
    path: Name | None = None
    """For `file`: relative to the platform file, with `*` for several. It need not exist yet."""
    timezone: Name | None = None
    """The zone of times that state none: `Europe/Berlin` or `UTC+1`. Needed to join another clock, or across a change
    of summer time."""
    metric: Name | None = None
    """For `prometheus`: the metric's name."""
    labels: dict[Name, str | list[str]] = {}
    """For `prometheus`: each label's exact value, or a list of them."""
    datasource: Name | None = None
    """For `prometheus` behind Grafana: the data source's uid. `url` is then Grafana's."""
    sensors: Names | None = None
    """For `dcdb`: the sensors' names."""
    subsystem: Name | None = None
    """The subsystem of all its meters."""
    host: Name | None = None
    """The host that all its meters belong to."""
    pad_s: Period = 120.0
    """How much to fetch before and after each recording. It must span at least one sample. Just after a run, a pull
    waits up to this long for the next."""
    retention_days: Positive | None = None
    """How long the site keeps raw samples. Prometheus is asked, if this is not given."""

    def server(self) -> list[str | None]:
        return [self.url, self.datasource, self.address]


class Platform(Launching):
    """One system under test."""

    name: Name | None = None
    """The file's name by default. It is part of each run's id."""
    description: str = ""
    """What the system is, in words."""
    dataset: Name | None = None
    """Pinned files that the paths of `logs` and `telemetry` name: a list in `resources/datasets`, or a `.yaml`."""
    credit: Name | None = None
    """Whom its data is owed to. The report shows it."""
    licence: Name | None = None
    """That of its data, such as `CC-BY-4.0`."""
    simulation: Simulation | None = None
    """A simulated system, which writes the files that `logs` and `telemetry` name."""
    accelerator: Name | None = None
    """Its device's id in `resources/devices.yaml` or in the study's `projection`, for its peaks and rated power."""
    logs: Annotated[list[LogEntry], Field(min_length=1)] | None = None
    """Runs that were recorded elsewhere, to import in place of launching."""
    device: Name = "auto"
    """`auto`, `cpu`, `cuda`, `rocm`, `xpu`, `mps`, `hpu`, `xla` or `ipu`, with an index if wanted: `cuda:1`. A
    `command` chooses its own."""
    threads: Count | None = None
    """PyTorch's CPU threads. By default PyTorch chooses. Snakemake's `--cores` does not change them."""
    rate_hz: Annotated[Positive, Field(le=MAX_RATE_HZ)] = 10.0
    """Samples a second. Slower sources keep their own limit, and phase edges add samples."""
    boundary: Boundary | None = None
    """What the total covers. By default it follows from the meters."""
    system_nodes: Count | None = None
    """How many nodes the whole machine has, where a claim is about more than those that are metered."""
    meters: dict[Name, MeterSettings] = {}
    """By name, what you know about the meters, and those to connect to."""
    telemetry: dict[Name, Telemetry] = {}
    """By name, readings that the site keeps."""
