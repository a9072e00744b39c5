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
    """For `command`: the format of its output, or the lines at which each phase begins and ends."""
    each_node: bool = False
    """For `command`: run it on every node of the run, and not only on the first."""
    grid: dict[str, Any] = {}
    """Each parameter's value, or its list of values. Every combination is a point."""
    on_accelerator: dict[str, Any] = {}
    """Entries that replace those of `grid` where the device is not a CPU."""
    on_platform: dict[Name, dict[str, Any]] = {}
    """By platform, entries that replace those of `grid` and `on_accelerator` there."""
    exclude: list[dict[str, Any]] = []
    """Points to leave out: those that match every parameter of an entry."""
    repeats: Count | None = None
    """Replaces the study's `repeats`."""
    platforms: Names | None = None
    """Runs it only on these platforms."""


class Study(Publication):
    """What to run where."""

    title: Name = "Wattathlon study"
    description: str = ""
    """Shown in the report."""
    seed: Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(refuse_boolean)] = 0
    """Seeds weights, inputs and the order of runs."""
    repeats: Count = 1
    platforms: Names
    """Names of files in a `platforms` folder, or paths that end in `.yaml`."""
    benchmarks: dict[Name, Benchmark] = {}
    data_folder: Name | None = None
    """Holds a copy of each platform's `dataset`, so that nothing is downloaded. Relative to the study file."""
    model_cache: Name | None = None
    """Where `wattathlon prepare` puts models, relative to the study file. By default Hugging Face's own cache."""
    measure: Measure = Measure()
    analysis: Analysis = Analysis()
    projection: Projection | None = None
    """Adds devices that are known only from their datasheets."""


class Access(Section):
    """How to reach a server. Files are relative to the platform file."""

    url: Name | None = None
    address: Name | None = None
    """A host, or `host:port`."""
    user: Name | None = None
    password_env: Name | None = None
    """The environment variable that holds the password."""
    password_file: Name | None = None
    token_env: Name | None = None
    token_file: Name | None = None
    ca_file: Name | None = None
    """Certificates to trust in place of the system's."""
    verify_tls: bool = True
    timeout_s: Positive | None = None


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
    """For `ipmi`."""
    vendor: Name | None = None
    """For `snmp`: the make of PDU."""
    oid: Name | None = None
    """For `snmp`: your own OID, in place of `vendor`. It needs `unit`."""
    community_env: Name | None = None
    community_file: Name | None = None
    privacy_env: Name | None = None
    """For SNMP version 3: the environment variable that holds the privacy passphrase."""
    privacy_file: Name | None = None
    authentication: Name | None = None
    """For SNMP version 3: the authentication protocol."""
    options: dict[str, Any] | None = None
    """For a plug-in's source."""


class Description(Section):
    """What is known about a meter. Changing it measures nothing again."""

    subsystem: Name | None = None
    host: Name | None = None
    """The host that it meters."""
    counted: bool | None = None
    """False keeps it out of every total."""
    shared: bool | None = None
    """True where other work draws from it too."""
    encloses: str | None = None
    current: Literal["AC", "DC"] | None = None
    refresh_s: Period | None = None
    window_s: Period | None = None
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
    """For a meter that reads amperes."""
    power_factor: Annotated[Positive, Field(le=1)] | None = None
    """For a meter that reads amperes or volt-amperes. Without it they are only an upper bound."""
    idle_w_per_cpu: NotNegative | None = None
    busy_w_per_cpu: Positive | None = None


class MeterSettings(Description, Connection):
    """Selects or declares a meter. With neither `source` nor `sensor`, the entry's name selects it."""

    source: Name | None = None
    """A source of meters, or an entry of `telemetry`."""
    sensor: Name | None = None
    """A GPU's UUID or its start, or a pattern such as `package-*`. For `ipmi` and `redfish`, the sensor to read."""
    parent: Name | None = None
    """The entry whose reading includes this one's. `null` makes it a root."""
    each_host: bool | None = None
    """For a declared meter: every host reads its own. `{host}` in `url`, `address` or `command` is that host's name."""
    same_as: Name | None = None
    """Another entry that reads the same load. That one is counted, and this one checks it."""
    unit: Unit | None = None
    """What one unit of a reading is, where the source does not say: `W`, `kWh`, `0.01 kW`."""
    watts: NotNegative | None = None
    """For `constant`."""


class LogEntry(Layout):
    """One run that someone else recorded."""

    path: Name
    """Relative to the platform file, with `~` and `${VARIABLE}`. Or in its `dataset`, with `*` for several runs."""
    benchmark: Name
    """Runs of one benchmark are compared with each other: name the model and the scenario."""
    parameters: dict[str, Any] = {}
    timezone: Name | None = None


class Telemetry(Access, Layout):
    """Readings that the site keeps. They are fetched after the runs, and joined to them by time."""

    source: Literal["file", "prometheus", "slurm", "dcdb"] = "file"
    path: Name | None = None
    """For `file`: relative to the platform file, with `*` for several. It need not exist yet."""
    timezone: Name | None = None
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
    """How much to fetch before and after each recording. It must span at least one sample."""
    retention_days: Positive | None = None
    """How long the site keeps raw samples. Prometheus is asked, if this is not given."""

    def server(self) -> list[str | None]:
        return [self.url, self.datasource, self.address]


class Platform(Launching):
    """One system under test."""

    name: Name | None = None
    """The file's name by default. It is part of each run's id."""
    description: str = ""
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
    device: Name = "auto"
    """`auto`, `cpu`, `cuda`, `rocm`, `xpu`, `mps`, `hpu`, `xla` or `ipu`, with an index if wanted: `cuda:1`."""
    threads: Count | None = None
    """PyTorch's CPU threads. By default PyTorch chooses."""
    rate_hz: Annotated[Positive, Field(le=MAX_RATE_HZ)] = 10.0
    boundary: Boundary | None = None
    """What the total covers. By default it follows from the meters."""
    system_nodes: Count | None = None
    """How many nodes the whole machine has, where a claim is about more than those that are metered."""
    meters: dict[Name, MeterSettings] = {}
    telemetry: dict[Name, Telemetry] = {}
