"""What a workload is: a dataclass whose fields are its parameters."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from dataclasses import MISSING, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, ClassVar, Hashable, Literal

from wattathlon.record.markers import now_ns, phase
from wattathlon.record.steadiness import CHECK_PERIOD_S, Steadiness, Watch

if TYPE_CHECKING:
    from wattathlon.workloads.device import Device

Precision = Literal["float32", "bfloat16", "float16"]
Switch = Literal["off", "on"]
"""A study may write `false` and `true` for these."""
CHUNK_S = 0.05


class RunFailed(Exception):
    """A run failed for a reason that needs no traceback."""


class Refused(RunFailed):
    """A run was seen to be out of memory or unsupported before it was tried, so the worker can go on."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def count(default: Any = MISSING, least: int = 1) -> Any:
    """Declare a whole-number parameter."""
    return field(default=default, metadata={"ge": least})


def added(default: Any, **limits: Any) -> Any:
    """Declare a parameter that older studies lack. At its default it is left out, so that their runs keep their ids."""
    return field(default=default, metadata={**limits, "added": True})


def limit() -> Any:
    """Declare a bound that other parameters are checked against, or 0. It changes no run, so it is in no id."""
    return field(default=0, metadata={"ge": 1, "limit": True})


@dataclass(frozen=True)
class Nodes:
    """This node's place among those that work on a run. Each is asked for the same runs at the same time."""

    index: int = 0
    count: int = 1
    address: str = "127.0.0.1"
    """Where the others reach node 0."""
    port: int = 0
    """A port that was free on node 0 as the run began. It is 0 where there is only one node."""


@dataclass
class Bench:
    """What a run is given: its device, its seed and how long its phases must last."""

    device: Device
    seed: int
    warmup_s: float
    phase_s: float
    recording: Path | None = None
    terminal: bool = False
    """Whether a command writes to a pseudo-terminal."""
    steadiness: Steadiness = field(default_factory=Steadiness)
    results: dict[str, Any] = field(default_factory=dict)
    """What the bench adds to the run's results."""
    step_s: dict[str, float] = field(default_factory=dict)
    """The mean time of a step in the latest loop of each phase."""
    models: dict[str, dict[str, str]] = field(default_factory=dict)
    """The `folder` and `commit` of each pretrained model, by `Pretrained.key`."""
    cache: str | None = None
    """A folder for what may be kept between runs, and deleted at any time."""
    nodes: Nodes = field(default_factory=Nodes)

    def warm_up(self, step: Callable[[], object]) -> None:
        watch = self.watch(self.steadiness.before_work)
        if watch is None:
            self.repeat("warmup", step, at_least_s=self.warmup_s)
        else:
            self._loop("warmup", step, self.warmup_s, {}, watch)
            self.results["steady"] = watch.steady

    def settle(self) -> None:
        """Wait for what ran before to die away."""
        watch = self.watch(self.steadiness.before_idle)
        if watch is None and not self.steadiness.settle_s:
            return
        with phase("settle"):
            time.sleep(self.steadiness.settle_s)
            while watch and not watch.is_over():
                time.sleep(CHECK_PERIOD_S)
        if watch:
            self.results["steady"] = watch.steady

    def repeat(self, name: str, step: Callable[[], object], at_least_s: float | None = None, **work: int) -> None:
        """Run `step` as one phase until the meters can resolve it. `work` is that of a single step."""
        self._loop(name, step, self.phase_s if at_least_s is None else at_least_s, work)

    def watch(self, wanted: bool) -> Watch | None:
        return Watch(self.recording, self.steadiness) if wanted and self.recording and self.steadiness.watched else None

    def _loop(
        self, name: str, step: Callable[[], object], at_least_s: float, work: dict[str, int], watch: Watch | None = None
    ) -> None:
        iterations, chunk = 0, 1
        with phase(name, sync=self.device.synchronise) as marked:
            start_ns = now_ns()
            while True:
                for _ in range(chunk):
                    step()
                # Waiting after each step would starve a device whose steps take microseconds.
                self.device.synchronise()
                iterations += chunk
                elapsed_ns = now_ns() - start_ns
                if elapsed_ns >= 1e9 * at_least_s and (watch is None or watch.is_over()):
                    break
                chunk = max(1, min(2 * iterations, int(CHUNK_S * 1e9 * iterations / max(elapsed_ns, 1))))
            marked.add(iterations=iterations, **{unit: iterations * amount for unit, amount in work.items()})
        self.step_s[name] = elapsed_ns / 1e9 / iterations


@dataclass(frozen=True)
class Pretrained:
    """A model whose files a run needs, and what it asks of them."""

    name: str
    revision: str
    tokens: int
    trusted: bool
    """Whether code that comes with it may run."""

    @property
    def key(self) -> str:
        return f"{self.name}@{self.revision}"


class Workload(ABC):
    packages: ClassVar[tuple[str, ...]] = ()
    """What it imports. A workload that imports `torch` runs on the platform's device."""
    shapes: ClassVar[str | None] = None
    """The section of `resources/models.yaml` that `model` names, if it is not the workload's own."""
    any_model: ClassVar[bool] = False
    """Whether `model` may be a name that has no shape there."""
    suggests_shapes: ClassVar[bool] = False
    """With `any_model`: whether a name that is nearly a shape's is taken for a slip."""

    @classmethod
    def check(cls, points: list[Any], device: str, study_folder: Path) -> list[str]:
        """Raise InputError if these runs cannot start here. Return what the user should know before they do."""
        return []

    def problem(self) -> str | None:
        """Say why these parameters do not go together, and what to change."""
        return None

    def devices(self) -> int:
        """Count the devices that it works on in each node, from the platform's own upwards. Just these are metered."""
        return 1

    def node_count(self, most: int) -> int:
        """Count the nodes that it works on, where the platform has `most`. More than those is unsupported."""
        return 1

    def is_on_each_node(self) -> bool:
        """Tell whether all its nodes are asked to run it. If not, the first is, and the others are only metered."""
        return True

    def pretrained(self) -> Pretrained | None:
        return None

    def shared(self) -> Hashable | None:
        """Name what `load` makes, or None. Runs of one name share it, and its `close`, if any, ends it."""
        return None

    def load(self, bench: Bench) -> Any:
        return None

    @abstractmethod
    def run(self, loaded: Any, bench: Bench) -> dict[str, Any]:
        """Do the work inside phases, and return results that show it was done."""
