from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from helpers import EPOCH_NS
from wattathlon.attribution.kernel import Curve, mlperf_mean, trapezoid

steps = st.lists(st.tuples(st.integers(1, 5 * 10**9), st.floats(0, 700), st.booleans()), max_size=30)


def reference(curve, start_ns, end_ns):
    """Clip each interval between samples to the window, and take the area under it."""
    energy_j, covered_ns = 0.0, 0
    for index, (left_ns, right_ns) in enumerate(pairwise(curve.time_ns.tolist())):
        low_ns, high_ns = max(left_ns, start_ns), min(right_ns, end_ns)
        if curve.known[index] and low_ns < high_ns:
            right_w = curve.power_w[index + 1]
            left_w = right_w if curve.stepped else curve.power_w[index]
            ends_w = np.interp([low_ns - left_ns, high_ns - left_ns], [0, right_ns - left_ns], [left_w, right_w])
            energy_j += ends_w.mean() * (high_ns - low_ns) / 1e9
            covered_ns += high_ns - low_ns
    return energy_j, covered_ns


@given(steps, st.booleans(), st.data())
def test_windows_match_the_reference_and_add_up_to_the_whole(samples, stepped, data):
    time_ns = EPOCH_NS + np.cumsum([step for step, _, _ in samples], dtype=np.int64)
    known = np.array([known for _, _, known in samples[1:]], dtype=bool)
    curve = Curve(time_ns, np.array([watts for _, watts, _ in samples]), known, stepped)
    first_ns, last_ns = EPOCH_NS - 10**9, int(time_ns.max(initial=EPOCH_NS)) + 10**9
    anywhere = st.integers(first_ns, last_ns) | st.sampled_from([first_ns, *time_ns.tolist()])
    edges_ns = np.array(sorted([first_ns, *data.draw(st.lists(anywhere, max_size=12)), last_ns]))

    energy_j, covered_ns = trapezoid(curve, edges_ns[:-1], edges_ns[1:])

    expected = [reference(curve, *window) for window in pairwise(edges_ns.tolist())]
    assert energy_j == approx([joules for joules, _ in expected], abs=1e-6)
    assert covered_ns.tolist() == [covered for _, covered in expected]
    assert energy_j.sum() == approx(reference(curve, first_ns, last_ns)[0], abs=1e-6)


def test_an_edge_on_a_ramp_gets_the_area_under_it():
    ramp = Curve(np.array([0, 2 * 10**9]), np.array([0.0, 200.0]), np.array([True]), stepped=False)
    energy_j, _ = trapezoid(ramp, np.array([0, 10**9]), np.array([10**9, 2 * 10**9]))
    assert energy_j == approx([50, 150])


def test_mlperf_leaves_out_samples_on_the_edges():
    curve = Curve(np.arange(4) * 10**9, np.array([900.0, 100, 200, 900]), np.ones(3, bool), stepped=False)
    energy_j, covered_ns = mlperf_mean(curve, np.array([0, 1]), np.array([3 * 10**9, 2]))
    assert energy_j == approx([450, 0])
    assert covered_ns.tolist() == [3 * 10**9, 0]
