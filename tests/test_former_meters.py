import pytest
from pytest import approx

from helpers import gauge, recording_of, warned
from wattathlon.attribution.summary import summarise_trace
from wattathlon.dataset.former_meters import with_former_entries
from wattathlon.dataset.trace import make_trace
from wattathlon.study.spec import Platform

IN_KW = {"source": "command", "command": "/old/place/read wall", "unit": "kW"}


@pytest.mark.parametrize(
    ("then", "name", "changes", "joules", "warning"),
    [
        (IN_KW, "wall", {}, 600, None),
        (IN_KW, "wall", {"command": "read other", "unit": "1 kW"}, 600, None),
        (IN_KW, "wall", {"command": "read other", "unit": "W"}, 600, "stays so"),
        (IN_KW | {"unit": None}, "wall", {"unit": "W"}, 600, "stays so"),
        (IN_KW, "wall", {"unit": "W"}, 0.6, "is taken as W"),
        (IN_KW, "wall", {"command": "/new/place/read wall", "unit": "W"}, 0.6, "is taken as W"),
        (IN_KW, "socket", {"unit": "W"}, 0.6, "is taken as W"),
    ],
)
def test_a_new_unit_corrects_only_the_readings_of_the_same_meter(then, name, changes, joules, warning):
    recording = recording_of({gauge("wall", "node", source="command", unit="kW"): [0.3] * 3})
    now = Platform(meters={name: then | changes})
    summary = summarise_trace(make_trace(*with_former_entries(recording, Platform(meters={"wall": then}), now)))
    assert summary["energy_j"] == approx(joules)
    assert warned(summary, "recorded in kW", warning) if warning else not warned(summary, "recorded in")
