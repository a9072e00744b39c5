"""From a benchmark's grid to its points, with every parameter checked and resolved."""

import dataclasses
import difflib
import itertools
import math
import shlex
from contextlib import suppress
from functools import cache
from pathlib import PurePosixPath
from typing import Annotated, Any, get_args, get_type_hints

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from wattathlon import bundle
from wattathlon.errors import InputError, suggest
from wattathlon.readers.phase_pattern import OUTPUT_FORMATS
from wattathlon.schema import refuse_boolean
from wattathlon.study.document import Document, Key, explain
from wattathlon.study.spec import Benchmark
from wattathlon.workloads import WORKLOADS
from wattathlon.workloads.command import EACH_NODE, PLACEHOLDER
from wattathlon.workloads.training.data import SYNTHETIC

Point = dict[str, Any]
MAX_POINTS = 1_000_000


class Grid:
    def __init__(self, document: Document, name: str, benchmark: Benchmark) -> None:
        self._document = document
        self._key = ("benchmarks", name)
        self._workload = benchmark.workload
        if benchmark.workload not in WORKLOADS:
            cause = f"no workload is named {benchmark.workload!r}."
            raise self._error(["workload"], f"{cause} {suggest(benchmark.workload, WORKLOADS)}")
        if "grid" in benchmark.model_fields_set and not benchmark.grid:
            raise self._error(["grid"], "the grid is empty. Give it a parameter, or remove it to use defaults.")
        sections = (benchmark.grid, benchmark.on_accelerator, *benchmark.on_platform.values())
        self._free = {name for section in sections for name in section} - {"command", "seed"}
        self._axes = self._read_axes(["grid"], benchmark.grid)
        self._accelerator_axes = self._read_axes(["on_accelerator"], benchmark.on_accelerator)
        self._platform_axes = {
            platform: self._read_axes(["on_platform", platform], own) for platform, own in benchmark.on_platform.items()
        }
        self._placeholders: set[str] = set()
        self._excluded = [self._read_axes(["exclude", n], entry) for n, entry in enumerate(benchmark.exclude)]
        if {} in self._excluded:
            raise self._error(["exclude", self._excluded.index({})], "it is empty. Name a parameter to match.")
        self._command = self._read_command(benchmark.command)
        self._check_phases(benchmark)
        self._on_nodes = {EACH_NODE: "true"} if benchmark.each_node else {}
        if benchmark.each_node and self._command is None:
            raise self._error(["each_node"], "it is for the workload `command`. Give `nodes` in the grid instead.")

    def points(self, accelerator: bool, platform: str | None = None) -> list[Point]:
        """With no platform named, return the points of them all."""
        if platform is not None or not self._platform_axes:
            return self._points(accelerator, platform or "")
        points = [point for name in self._platform_axes for point in self._points(accelerator, name)]
        with suppress(InputError):  # The grid alone need not be whole, where each platform adds to it.
            points += self._points(accelerator, "")
        return points

    def most_points(self, platform: str) -> int:
        """Count without listing them, and so before `exclude`."""
        return max(math.prod(map(len, self._axes_on(on, platform).values())) for on in (False, True))

    def _axes_on(self, accelerator: bool, platform: str) -> dict[str, list[Any]]:
        return {
            **self._axes,
            **(self._accelerator_axes if accelerator else {}),
            **self._platform_axes.get(platform, {}),
        }

    def _points(self, accelerator: bool, platform: str) -> list[Point]:
        own, axes = self._platform_axes.get(platform, {}), self._axes_on(accelerator, platform)
        place: Key = ["on_platform", platform] if own else ["grid"]
        where = f"on {platform}, which has no entry in `on_platform`, " if self._platform_axes and not own else ""
        for name in sorted(self._placeholders - axes.keys()):
            raise self._error(place, f"{where}the command needs {{{name}}}. Give it a value.")
        size = math.prod(map(len, axes.values()))
        if size > MAX_POINTS:
            raise self._error(["grid"], f"it has {size:,} points, over the limit of {MAX_POINTS:,}. Split it.")
        points = [self._resolve(dict(zip(axes, values, strict=True))) for values in itertools.product(*axes.values())]
        kept = [point for point in points if not any(_matches(point, entry) for entry in self._excluded)]
        if not kept:
            raise self._error(["exclude"], "it leaves the grid empty. Exclude less, or remove the benchmark.")
        for point in kept if self._command is None else []:
            problem = WORKLOADS[self._workload](**point).problem()
            if problem:
                raise self._error(place, where + problem)
        fields = _fields(self._workload) if self._command is None else {}
        implied = {name: field.default for name, field in fields.items() if field.metadata.get("added")}
        limits = {name for name, field in fields.items() if field.metadata.get("limit")}
        return [
            {k: value for k, value in point.items() if k not in limits and (k not in implied or value != implied[k])}
            for point in kept
        ]

    def _resolve(self, chosen: Point) -> Point:
        if self._command is not None:
            return {"command": self._command, **chosen, **self._on_nodes}
        fields = _fields(self._workload)
        defaults = {name: f.default for name, f in fields.items() if f.default is not dataclasses.MISSING}
        shape = _models(self._workload).get(chosen.get("model", defaults.get("model")), {})
        return {**defaults, **{name: value for name, value in shape.items() if name in fields}, **chosen}

    def _read_axes(self, key: Key, entries: dict[str, Any]) -> dict[str, list[Any]]:
        axes = {}
        for name, given in entries.items():
            values = given if isinstance(given, list) else [given]
            if given is None or not values:
                raise self._error([*key, name], "it has no value, so the grid is empty. Give it at least one.")
            axes[name] = list(dict.fromkeys(self._read_value([*key, name], name, value) for value in values))
        return axes

    def _read_value(self, key: Key, name: str, value: Any) -> Any:
        known = self._free if self._workload == "command" else _fields(self._workload)
        if name not in known:
            if name in Benchmark.model_fields or name == "seed":
                where = "at the top of the study" if name == "seed" else "beside `workload`"
                raise self._error(key, f"{name} is not a parameter. Put it {where}.")
            raise self._error(key, f"{self._workload} has no such parameter. {suggest(name, known)}")
        if self._workload == "command":
            return free_value(self._document, (*self._key, *key), value)
        try:
            checked = _adapter(self._workload, name).validate_python(value)
        except ValidationError as error:
            raise self._error(key, explain(error.errors()[0])) from None
        if name == "model":
            self._check_model(key, checked)
        return _one_spelling(checked) if (self._workload, name) == ("training", "data") else checked

    def _check_model(self, key: Key, name: str) -> None:
        kind, shapes = WORKLOADS[self._workload], _models(self._workload)
        is_slip = kind.suggests_shapes and "/" not in name and difflib.get_close_matches(name.lower(), shapes, 1, 0.7)
        if name not in shapes and (is_slip or not kind.any_model):
            others = " Write a Hugging Face model as owner/name, and a folder as ./name." if is_slip else ""
            raise self._error(key, f"no model is named {name!r}. {suggest(name, shapes)}{others}")

    def _read_command(self, command: str | list[str] | None) -> str | None:
        if self._workload != "command":
            if command is not None:
                raise self._error(["command"], "only the workload `command` runs one. Change either key.")
            return None
        try:
            words = shlex.split(command) if isinstance(command, str) else command
        except ValueError as error:
            raise self._error(["command"], f"{str(error).lower()}. Correct its quoting.") from None
        if not words:
            raise self._error(["command"], "the workload `command` needs one. Add `command: python train.py`.")
        if isinstance(command, str) and _uses_shell_syntax(command):
            raise self._error(["command"], "no shell runs it, so pipes and redirections fail. Use sh -c '...'.")
        self._check_placeholders({name for _, name in PLACEHOLDER.findall(" ".join(words)) if name})
        return shlex.join(words)

    def _check_phases(self, benchmark: Benchmark) -> None:
        if benchmark.phases is not None and self._command is None:
            raise self._error(["phases"], "only the workload `command` has output to find them in. Remove the key.")
        if isinstance(benchmark.phases, str) and benchmark.phases not in OUTPUT_FORMATS:
            remedy = f"{suggest(benchmark.phases, OUTPUT_FORMATS)} Or give patterns: `train: {{start: REGEX}}`."
            raise self._error(["phases"], f"no format of output is named {benchmark.phases!r}. {remedy}")

    def _check_placeholders(self, used: set[str]) -> None:
        known = {*self._free, "seed"}
        for name in sorted(used - known):
            remedy = f"{suggest(name, known)} For the text itself, write {{{{{name}}}}}."
            raise self._error(["command"], f"{{{name}}} is not a parameter. {remedy}")
        self._placeholders = used - {"seed"}
        by_platform = {name for axes in self._platform_axes.values() for name in axes}
        for name in sorted(self._accelerator_axes.keys() & used - self._axes.keys() - by_platform):
            raise self._error(["on_accelerator", name], "the command needs it on a CPU too. Add it to `grid`.")
        sections = [(["grid"], self._axes), (["on_accelerator"], self._accelerator_axes)]
        sections += [(["on_platform", platform], axes) for platform, axes in self._platform_axes.items()]
        for section, axes in sections:
            for name in sorted(name for name in axes.keys() - used if len(axes[name]) > 1):
                raise self._error([*section, name], f"the command does not use it. Put {{{name}}} in the command.")

    def _error(self, key: Key, message: str) -> Exception:
        return self._document.error((*self._key, *key), message)


def free_value(document: Document, key: Key, value: Any) -> str | int | float:
    """Check a parameter that no workload defines."""
    if not (str(key[-1]).isidentifier() and str(key[-1]).isascii()):
        raise document.error(key, "this is no name for a parameter. Use letters, digits and underscores.")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise document.error(key, f"expected a number or a text, not {value!r}. Correct the value.")


def _one_spelling(folder: str) -> str:
    """`./photos/` must give the runs of `photos`. Without its `./`, a folder may read as a keyword or a variable."""
    plain = PurePosixPath(folder).as_posix()
    is_other = plain == SYNTHETIC and folder != SYNTHETIC
    return f"./{plain}" if is_other or (folder.startswith("./") and plain[0] in "~$") else plain


def _uses_shell_syntax(command: str) -> bool:
    lexer = shlex.shlex(command, posix=False, punctuation_chars="|&<>")
    lexer.whitespace_split, lexer.commenters = True, ""
    spaced = set(shlex.split(command))
    try:
        return any(word in spaced and word in ("|", "||", "&&", ">", ">>", "<") for word in lexer)
    except ValueError:
        return False


def _matches(point: Point, entry: dict[str, list[Any]]) -> bool:
    return all(point.get(name) in values for name, values in entry.items())


@cache
def _fields(workload: str) -> dict[str, dataclasses.Field[Any]]:
    kind: Any = WORKLOADS[workload]
    return {field.name: field for field in dataclasses.fields(kind)}


@cache
def _adapter(workload: str, name: str) -> TypeAdapter[Any]:
    kind = get_type_hints(WORKLOADS[workload])[name]
    limits = {**_fields(workload)[name].metadata, **({"allow_inf_nan": False} if kind is float else {})}
    limits = {key: value for key, value in limits.items() if key not in ("added", "limit")}
    if kind is bool:
        return TypeAdapter(bool)
    before = _as_switch if {"off", "on"} <= set(get_args(kind)) else refuse_boolean
    checked: Any = Annotated[kind, Field(**limits), BeforeValidator(before)]
    return TypeAdapter(checked)


def _as_switch(value: Any) -> Any:
    return ("off", "on")[value] if isinstance(value, bool) else value


@cache
def _models(workload: str) -> dict[Any, Point]:
    shapes: dict[Any, Point] = _all_models().get(WORKLOADS[workload].shapes or workload, {})
    return shapes


@cache
def _all_models() -> dict[str, Any]:
    return Document(bundle.MODELS).content
