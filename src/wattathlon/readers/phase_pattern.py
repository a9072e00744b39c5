"""How a user says where a phase begins and ends in a text."""

import re
import unicodedata
from typing import Annotated, Any

from pydantic import AfterValidator, StringConstraints, TypeAdapter, ValidatorFunctionWrapHandler, WrapValidator

from wattathlon.schema import Name, Section

OUTPUT_FORMATS = ("cerebras", "mllog")
"""What a command's output can be read as, in place of patterns."""


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"input should be a regular expression ({error})") from None
    return unicodedata.normalize("NFC", pattern)


Pattern = Annotated[str, StringConstraints(min_length=1), AfterValidator(_compiles)]


class PhasePattern(Section):
    """Regular expressions, searched for in each line. A named group is a work count: `(?P<samples>\\d+)`."""

    start: Pattern
    """The line at which it begins."""
    end: Pattern | None = None
    """The line at which it ends. Without it, it lasts until it or another phase next starts, or the run ends."""
    work: Pattern | None = None
    """Further lines of the phase that hold work counts."""
    cumulative: bool = False
    """True where each count is a running total from zero. One that falls has started again."""
    overlay: bool = False
    """True for what goes on beside the work. It is listed apart, never summed, and ends no other phase."""
    waiting: bool = False
    """True while the job waits its turn: its energy is in no total."""


def _by_kind(value: Any, either: ValidatorFunctionWrapHandler) -> Any:
    """A plain union would blame both its members, and lose the place of a mistake."""
    if isinstance(value, dict):
        return TypeAdapter(dict[Name, PhasePattern]).validate_python(value)
    if not isinstance(value, str):
        raise ValueError(f"input should be {', '.join(OUTPUT_FORMATS)} or lines like `train: {{start: REGEX}}`")
    return either(value)


Phases = Annotated[str | dict[Name, PhasePattern], WrapValidator(_by_kind)]
