"""What the sections of study and platform files are built from."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints


def refuse_boolean(value: Any) -> Any:
    """Pydantic would read `true` as 1."""
    if isinstance(value, bool):
        raise ValueError("input should not be true or false")
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def seconds_between(least: float, most: float) -> AfterValidator:
    """Times become nanoseconds in 64 bits."""

    def checked(seconds: float) -> float:
        if not least <= seconds <= most:
            raise ValueError(f"input should be between {least:g} and {most:g} seconds")
        return seconds

    return AfterValidator(checked)


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Names = Annotated[list[Name], Field(min_length=1), BeforeValidator(_as_list)]
Count = Annotated[int, Field(ge=1), BeforeValidator(refuse_boolean)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(refuse_boolean)]
NotNegative = Annotated[float, Field(ge=0), BeforeValidator(refuse_boolean)]
Number = Annotated[float, BeforeValidator(refuse_boolean)]
Period = Annotated[Positive, seconds_between(1e-9, 1e8)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )
