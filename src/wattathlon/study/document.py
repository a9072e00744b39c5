"""A YAML file whose errors name the file, the line and the key."""

import io
import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean
from ruamel.yaml.scalarfloat import ScalarFloat
from ruamel.yaml.scalarint import ScalarInt

from wattathlon.errors import InputError, suggest
from wattathlon.study import bounded_yaml

Key = Sequence[str | int]
Model = TypeVar("Model", bound=BaseModel)
MAX_VALUES = bounded_yaml.MOST_VALUES
# Version 3.10 and folder 007 stay text. A key that takes a number reads them as one all the same.
PADDED = re.compile(r"0\d+|\d+\.\d+0")


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        text = bounded_yaml.text_of(path)
        try:
            documents = bounded_yaml.documents_in(text, path)
            if len(documents) != 1 or not isinstance(documents[0], dict):
                raise InputError(f"{path}: expected one document of `key: value` lines. See the files in config/.")
            self._tree: Any = documents[0]
            self.content: dict[str, Any] = self._plain(self._tree, ())
        except MarkedYAMLError as error:
            line = error.problem_mark.line if error.problem_mark else 0
            raise InputError(f"{path}:{line + 1}: not valid YAML: {error.problem}. {_syntax_remedy(text)}") from None
        except (YAMLError, ValueError, RecursionError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{path}: not valid YAML: {cause}. Save it as plain UTF-8 text.") from None

    def place(self, key: Key) -> str:
        node, line = self._tree, None
        for part in key:
            try:
                own = part if isinstance(part, int) else next(name for name in node if str(name).strip() == part)
                line = node.lc.data[own][0] + 1
                node = node[own]
            except (StopIteration, LookupError, AttributeError, TypeError):
                break
        dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).lstrip(".")
        return f"{self.path}{f':{line}' if line else ''}: {dotted}"

    def error(self, key: Key, message: str) -> InputError:
        return InputError(f"{self.place(key)}: {message}")

    def parse(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.content)
        except ValidationError as error:
            # A misspelt key also leaves a needed one missing, so it is told first.
            problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
            lines = [f"{self.place(self._key_of(p))}: {explain(p, model)}" for p in problems[:10]]
            raise InputError("\n".join(lines)) from None

    def _key_of(self, problem: ErrorDetails) -> Key:
        """Cut off what pydantic adds to a key to name a member of a union."""
        node: Any = self.content
        for depth, part in enumerate(problem["loc"]):
            if not (isinstance(node, dict) or (isinstance(node, list) and isinstance(part, int))):
                return problem["loc"][:depth]
            node = node.get(part) if isinstance(node, dict) else node[int(part)]
        return problem["loc"]

    def _plain(self, node: Any, key: Key) -> Any:
        if isinstance(node, dict):
            return {str(name): self._plain(value, (*key, str(name))) for name, value in node.items()}
        if isinstance(node, list):
            return [self._plain(value, (*key, index)) for index, value in enumerate(node)]
        if isinstance(node, bool | ScalarBoolean):
            return bool(node)
        if isinstance(node, ScalarInt | ScalarFloat) and PADDED.fullmatch(written := _as_written(node)):
            return written
        for kind in (int, float, str):
            if isinstance(node, kind):
                return kind(node)
        if node is None or isinstance(node, date):
            return node and str(node)
        raise self.error(key, "YAML tags are not supported. Write a plain value.")


def _as_written(number: Any) -> str:
    text = io.StringIO()
    YAML().dump(number, text)
    return text.getvalue().partition("\n")[0]


def _syntax_remedy(text: str) -> str:
    if re.search(r"^ *\t", text, re.MULTILINE):
        return "Indent with spaces, not tabs."
    if "\N{NO-BREAK SPACE}" in text:
        return "It holds no-break spaces, as text copied from a page does. Replace them with plain ones."
    return "Check indentation, quotes and repeated keys."


def explain(problem: ErrorDetails, model: type[BaseModel] | None = None) -> str:
    kind, given = problem["type"], problem["input"]
    if kind == "extra_forbidden" and model:
        return f"unknown key. {suggest(problem['loc'][-1], _keys_at(model, problem['loc'][:-1]))}"
    if kind == "missing":
        return "this key is needed. Add it."
    if kind == "literal_error":
        choices = re.findall("'([^']*)'", problem["ctx"]["expected"])
        return f"{given!r} is not valid. {suggest(given, choices)}"
    if given is None or kind in ("too_short", "string_too_short"):
        return "it is empty. Give it a value, or remove the key."
    if kind in ("model_type", "dict_type"):
        return f"expected indented `key: value` lines, not {given!r}. Correct the entry."
    expected = problem["msg"].removeprefix("Value error, ").partition(", unable")[0].partition(", got")[0]
    return f"{expected[0].lower()}{expected[1:]}, but is {given!r}. Correct the value."


def _keys_at(model: type[BaseModel], key: Key) -> list[str]:
    parts = iter(key)
    for part in parts:
        annotation = model.model_fields[str(part)].annotation
        model = next(_models_in(annotation))
        if annotation not in (model, model | None):
            next(parts, None)
    return list(model.model_fields)


def _models_in(annotation: Any) -> Any:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
