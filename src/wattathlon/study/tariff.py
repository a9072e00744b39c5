"""The `analysis.cost` section of a study file."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from wattathlon.schema import Name, NotNegative, Number, Section


class Tariff(Section):
    price_per_kwh: NotNegative | None = None
    """The price of a kilowatt-hour."""
    currency: Name | None = None
    """That of `price_per_kwh`, such as `EUR`."""
    pue: Annotated[Number, Field(ge=1)] | None = None
    """The facility's energy over that of its computers. Without it, only what is metered is priced."""
    co2e_g_per_kwh: NotNegative | None = None
    """The grid's intensity, in grams."""


class Cost(Tariff):
    on_platform: dict[Name, Tariff] = Field(default={})
    """By platform, entries that replace the others there. `null` takes one away."""

    def of(self, platform: str) -> Tariff:
        own = self.on_platform.get(platform, Tariff()).model_dump(exclude_unset=True)
        return Tariff(**self.model_dump(exclude={"on_platform"}) | own)

    @model_validator(mode="after")
    def _can_be_applied(self) -> Self:
        tariffs: list[Tariff] = [self, *map(self.of, self.on_platform)]
        if any(one.price_per_kwh is not None and not one.currency for one in tariffs):
            raise ValueError("input should have a `currency` beside `price_per_kwh`, such as EUR")
        if all(one.price_per_kwh is None and one.co2e_g_per_kwh is None for one in tariffs):
            raise ValueError("input should have `price_per_kwh` or `co2e_g_per_kwh`")
        return self
