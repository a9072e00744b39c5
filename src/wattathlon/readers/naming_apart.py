"""Samples are kept by their meter's name, so two meters of one name would have one's readings."""

from dataclasses import replace

from wattathlon.record.meter import Meter


def named_apart(meters: list[Meter]) -> list[Meter]:
    """Number each name that comes again. The meters keep their groups."""
    taken = {meter.name for meter in meters}
    named: dict[str, Meter] = {}
    for meter in meters:
        name, number = meter.name, 1
        while name in named or (number > 1 and name in taken):
            number += 1
            name = f"{meter.name}.{number}"
        named[name] = replace(meter, name=name) if number > 1 else meter
    return list(named.values())
