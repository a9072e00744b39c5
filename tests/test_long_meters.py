"""The compiled kernel, and splitting a meter by time, against the plain reference."""

import netCDF4
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from helpers import EPOCH_NS, counter, gauge
from machine_room import rack, values_of
from wattathlon.attribution import attribute, compiled
from wattathlon.attribution.integral import Integrator
from wattathlon.attribution.sheet import Windows
from wattathlon.attribution.survey import Steps, survey_of, tally
from wattathlon.attribution.thinning import thinned
from wattathlon.attribution.totals import joined
from wattathlon.dataset.cleaning import clean
from wattathlon.dataset.trace import write_trace
from wattathlon.dataset.trace_samples import CHUNK, VARIABLES, meter_spans, read_samples
from wattathlon.errors import InputError
from wattathlon.readers.recording import Samples

METERS = [
    gauge(),
    gauge(period_s=1.0, refresh_s=7.0),
    gauge(window_s=4.0, max_gap_s=30.0),
    gauge(quantity="window_power"),
    counter(),
    counter(period_s=1.0, refresh_s=3.0),
]


def faulty_series(meter, chance, size):
    """About one sample a second, with gaps, stretches with no value, repeated times and a load that stands still."""
    steps_s = chance.choice([1, 0, 4, 60], size, p=[0.95, 0.01, 0.03, 0.01])
    steps_s = steps_s * chance.choice([1, chance.uniform(0.8, 1.2)], size)
    watts = np.repeat(chance.integers(50, 700, size), chance.integers(1, 6))[:size].astype(float)
    readings = watts
    if meter.quantity == "energy":
        readings = np.repeat(np.cumsum(watts * steps_s).round()[:: (held := chance.integers(1, 4))], held)[:size]
    for start in chance.integers(0, size, 3):
        readings[start : start + chance.choice([1, 5, size // 3])] = np.nan
    return clean(meter, Samples(EPOCH_NS + (np.cumsum(steps_s) * 1e9).astype(np.int64), readings))


def some_windows(series, chance):
    """Edges on samples, between them and beyond them. The last window is all of the time."""
    first_ns, last_ns = series.time_ns[0] - 10**10, series.time_ns[-1] + 10**10
    edges_ns = np.append(chance.integers(first_ns, last_ns, 3), chance.choice(series.time_ns, 2))
    edges_ns = np.sort(np.append(edges_ns, edges_ns[:2] + chance.integers(1, 5 * 10**9, 2)))
    return Windows(np.append(edges_ns[:-1], first_ns), np.append(edges_ns[1:], last_ns), np.arange(7), 7)


@settings(max_examples=250)
@given(st.sampled_from(METERS), st.integers(0, 2**32), st.sampled_from([1, 3, 40, 900, 900]), st.integers(1, 12))
def test_the_compiled_kernel_in_any_pieces_gives_the_references_energy_and_errors(meter, seed, size, pieces):
    chance = np.random.default_rng(seed)
    series = faulty_series(meter, chance, size)
    integrator = Integrator(meter, some_windows(series, chance), chance.choice([0, 10**8, 2 * 10**10]))
    cuts = [0, *np.sort(chance.integers(0, size + 1, pieces - 1)), size]
    spans = list(map(range, cuts, cuts[1:]))

    def read(span):
        return series[span.start : span.stop]

    survey = sum((integrator.survey(read(span)) for span in spans[1:]), integrator.survey(read(spans[0])))
    split = integrator.of_pieces(survey, [integrator.piece(survey, read, range(span.start), span) for span in spans])

    expected = integrator.whole(series, compiled=False)
    for found in (integrator.whole(series, compiled=True), split):
        assert found.covered_ns.tolist() == expected.covered_ns.tolist()
        assert found.joules == approx(expected.joules, rel=1e-11, abs=1e-7)
        for name, errors in expected.errors.items():
            # A spread of 0 comes out as the root of a rounding error.
            assert found.errors[name] == approx(errors, rel=1e-7, abs=0.02 if name == "gaps" else 1e-3), name


def test_few_samples_are_kept_and_asking_for_another_is_an_error():
    series = clean(gauge(), Samples(EPOCH_NS + np.arange(10_000) * 10**9, np.full(10_000, 300.0)))
    windows = Windows(series.time_ns[[2000]], series.time_ns[[7000]], np.array([0]), 1)
    totals = joined([thinned(series, None, survey_of(gauge(), series), windows, 0)])
    assert totals.time_ns.size < 100
    assert windows.integrate(totals)[0] == approx([300 * 5000])
    with pytest.raises(AssertionError, match="left out"):
        totals.step_at(series.time_ns[[5000]])


@given(st.lists(st.lists(st.integers(0, 5), max_size=6), min_size=1).filter(lambda parts: sum(map(len, parts)) > 1))
def test_the_median_step_of_pieces_is_that_of_the_whole(parts):
    time_ns = np.cumsum([step for part in parts for step in part])
    pieces = np.split(time_ns, np.cumsum([len(part) for part in parts[:-1]], dtype=int))
    first, *later = (Steps.of(piece, np.ones(piece.size, bool)) for piece in pieces)
    assert sum(later, first).median_s() == np.median(np.diff(time_ns) / 1e9)


@pytest.mark.parametrize("of_steps", [False, True])
@pytest.mark.parametrize("kinds", [1, 5000, 10**9])
def test_the_compiled_tally_is_the_plain_one_for_few_values_and_for_many(kinds, of_steps):
    chance = np.random.default_rng(0)
    values, chosen = chance.integers(-kinds, kinds, 50_000), chance.random(50_000) < 0.9
    np.testing.assert_equal(compiled.tally(values, chosen, of_steps), tally(values, chosen, of_steps))


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("rack") / "rack.nc"
    write_trace(rack(meters=4, seconds=20_000, runs=3), path)
    return path


@pytest.mark.parametrize(("piece", "compiled_from"), [(2**22, 0), (2**17, 2**30), (3001, 0)])
def test_a_trace_gives_the_same_however_its_work_is_split(trace, monkeypatch, piece, compiled_from):
    expected = attribute.attribute_traces([trace])
    monkeypatch.setattr(attribute, "PIECE", piece)
    monkeypatch.setattr(attribute, "COMPILED_FROM", compiled_from)
    found = attribute.attribute_traces([trace], workers=2)
    assert values_of(found) == approx(values_of(expected), rel=1e-8, abs=1e-6)
    assert [entry.warnings for entry in found] == [entry.warnings for entry in expected]
    assert any("throttled for" in text for entry in found for text in entry.warnings)


def test_any_stretch_of_samples_is_what_netcdf_reads(trace):
    size, chance = meter_spans(trace)[-1].stop, np.random.default_rng(0)
    with netCDF4.Dataset(trace) as dataset:
        dataset.set_auto_maskandscale(False)
        stored = [dataset[name][:] for name in VARIABLES]
    for start, stop in [(0, size), (size, size), (CHUNK, 2 * CHUNK), *np.sort(chance.integers(0, size, (5, 2)))]:
        found = read_samples(trace, range(start, stop))
        np.testing.assert_equal(list(vars(found).values()), [values[start:stop] for values in stored])


def test_a_damaged_chunk_is_an_error_that_names_the_file(trace, tmp_path):
    content = bytearray(trace.read_bytes())
    content[-2000:-1000] = bytes(1000)
    (tmp_path / "damaged.nc").write_bytes(content)
    with pytest.raises(InputError, match=r"damaged\.nc: its samples cannot be read.*Delete it"):
        read_samples(tmp_path / "damaged.nc", range(meter_spans(trace)[-1].stop))
