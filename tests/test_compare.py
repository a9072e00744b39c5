"""`wattathlon compare`, on studies whose true differences are known."""

import json
import shutil

import pandas as pd
import pytest
from pytest import approx
from recorded import HARDWARE, noisy_studies, record, runs_of, study

from helpers import contents, write
from wattathlon.cli.compare import compare_and_tell
from wattathlon.errors import InputError

THRICE = runs_of("rig", [1], repeats=3)
NOISY = [1.99, 2.0, 2.01]


@pytest.fixture
def compare(capsys):
    def rows(*sources, platforms=()):
        compare_and_tell(list(sources), list(platforms), None, True)
        return pd.DataFrame(json.loads(capsys.readouterr().out)["differences"])

    return rows


def measured(folder, *arguments, **details):
    record(study(folder), *arguments, **details)
    return folder


def train(rows, quantity):
    (row,) = rows[(rows.phase == "train") & (rows.quantity == quantity)].itertuples()
    return row


def test_one_instruments_gain_cancels_and_that_of_two_does_not(tmp_path, compare):
    before = measured(tmp_path / "a", "rig", THRICE, seconds=NOISY, stated={"nvidia_driver": "550"})
    changed = {"hour": 1, "watts": 104, "seconds": NOISY, "stated": {"nvidia_driver": "560"}}
    rows = compare(before, measured(tmp_path / "b", "rig", THRICE, **changed))
    energy, time = train(rows, "energy"), train(rows, "time")
    assert (energy.a, energy.b, energy.relative) == approx((20, 20.8, 0.04), rel=1e-3)
    assert (energy.unit, energy.verdict, energy.changed) == ("J/sample", "exceeds", "nvidia_driver: 550 to 560")
    # Student's t for three values is 4.303.
    assert (time.verdict, time.uncertainty) == ("within", approx(4.303 * 0.001 * (2 / 3) ** 0.5, rel=1e-3))

    elsewhere = train(compare(before, measured(tmp_path / "c", "rig", THRICE, host="node-2", **changed)), "energy")
    assert (elsewhere.verdict, elsewhere.also_changed) == ("within", "host: node-1 to node-2")
    assert elsewhere.relative_uncertainty == approx(1.04 * 0.05 * 2**0.5, rel=0.05)
    other = measured(tmp_path / "d", "rig", THRICE, environment=HARDWARE | {"cpus": 2}, **changed)
    assert train(compare(before, other), "energy").verdict == "within"


@pytest.mark.parametrize("repeats", [(3, 3), (4, 1)])
def test_equal_studies_raise_few_false_alarms_and_a_real_change_is_found(tmp_path, compare, repeats):
    points, changed = 40, 5
    rows = compare(*noisy_studies(tmp_path, repeats, points, changed, seed=7)).query("phase == 'train'")
    alarms = (rows.verdict == "exceeds").to_numpy()
    assert list(rows.point[::2]) == [f"size={size}" for size in range(points + changed)]
    # At a true rate of 5%, more than 9 of 80 has a chance of under 1%.
    assert alarms[: 2 * points].sum() <= 9
    assert alarms[2 * points :].mean() >= 0.9


def test_with_no_repeats_nothing_is_said_to_exceed(tmp_path, compare):
    one = runs_of("rig", [1])
    rows = compare(measured(tmp_path / "a", "rig", one), measured(tmp_path / "b", "rig", one, hour=1, seconds=3))
    assert set(rows.verdict) == {"no repeats"}
    assert pd.isna(train(rows, "time").uncertainty)
    assert train(rows, "energy").reason == "beyond the meters' errors"


@pytest.mark.parametrize(
    ("meter", "reason"),
    [
        ({"subsystem": "node"}, "boundary accelerator against node"),
        ({"basis": "modelled"}, "measured against modelled"),
        ({"counted": False}, "missing in B"),
    ],
)
def test_unlike_joules_get_no_difference(tmp_path, compare, meter, reason):
    rows = compare(measured(tmp_path / "a", "rig", THRICE), measured(tmp_path / "b", "rig", THRICE, meter=meter))
    energy = train(rows, "energy")
    assert (energy.verdict, energy.reason, pd.isna(energy.difference)) == ("not compared", reason, True)
    assert train(rows, "time").verdict == "within"


def test_environments_are_compared_though_the_newer_replaced_the_older(tmp_path, compare):
    measured(
        tmp_path, "rig", [*THRICE, *runs_of("rig", [2])], seconds=[*NOISY, 2], stated={"gpu0.power_limit_w": "400"}
    )
    with pytest.raises(InputError, match="no point was measured in two environments"):
        compare(tmp_path)
    later = [*THRICE, *runs_of("rig", [3])]
    record(tmp_path, "rig", later, hour=1, seconds=[2.49, 2.5, 2.51, 2], stated={"gpu0.power_limit_w": "250"})
    rows = compare(tmp_path)
    time = train(rows, "time")
    assert (time.system_a, time.system_b) == ("rig (environment 1)", "rig (environment 2)")
    assert (time.relative, time.verdict, time.changed) == (approx(0.25), "exceeds", "device_power_limit_w: 400 to 250")
    alone = rows[rows.verdict == "no partner"].set_index("point")
    assert alone.index.tolist() == ["size=2", "size=3"]
    assert (alone.system_a["size=2"], alone.system_b["size=3"]) == ("rig (environment 1)", "rig (environment 2)")


def test_two_platforms_are_matched_by_their_work(tmp_path, capsys):
    measured(folder := tmp_path / "study", "rig", runs_of("rig", [1, 2], 2))
    record(folder, "=new", runs_of("=new", [2, 3], 2), hour=1, watts=50)
    before = contents(folder)
    compare_and_tell([folder], ["rig", "=new"], tmp_path / "out.csv", False)
    said, table = capsys.readouterr().out, pd.read_csv(tmp_path / "out.csv")
    assert contents(folder) == before
    assert (train(table, "energy").relative, train(table, "energy").system_b) == (approx(-0.5, rel=1e-4), "'=new")
    alone = [line.split() for line in said.partition("With no partner:")[2].splitlines()[2:4]]
    assert alone == [["rig", "A", "job", "size=1"], ["=new", "B", "job", "size=3"]]
    assert "-50.0%" in said
    assert "2 of 4 difference(s) exceed" in said
    assert ("The environment is the same" in said, "not sound" in said) == (True, False)


@pytest.mark.parametrize("wrapper", ["run --token planted-1234 -c 0", ["run", "--token", "planted-1234", "-c", "0"]])
def test_doubtful_runs_and_a_wrapper_are_named(tmp_path, capsys, wrapper):
    measured(tmp_path, "rig", THRICE, measure={})
    wrapped = {"measure": {}, "platform_file": {"name": "new", "wrapper": wrapper}}
    record(tmp_path, "new", runs_of("new", [1], 3), hour=1, watts=[50, 100, 150], **wrapped)
    compare_and_tell([tmp_path], ["rig", "new"], tmp_path / "out.csv", False)
    said, energy = capsys.readouterr().out, train(pd.read_csv(tmp_path / "out.csv"), "energy")
    assert "What changed in the environment:\n  wrapper: none to run --token REDACTED -c 0\n" in said
    assert said.endswith("3 of the 3 run(s) of B, new, are not sound: 3 doubtful (its repeats disagree, in 3).\n")
    assert (energy.unsound_a, energy.unsound_b, energy.grades_a) == (0, 3, "3 sound")


def test_a_corrected_platform_file_is_seen_with_no_run_in_between(tmp_path, compare):
    copy = shutil.copytree(measured(tmp_path / "a", "rig", THRICE), tmp_path / "b")
    write(copy / "config" / "platforms" / "rig.yaml", "{device: cpu, meters: {gpu0: {unit: 2 W}}}")
    assert train(compare(tmp_path / "a", copy), "energy").relative == approx(1)
    assert train(compare(tmp_path / "a", next((copy / "results" / "raw").iterdir())), "energy").difference == 0


def test_mistakes_are_named(tmp_path, compare):
    folder = measured(tmp_path / "a")
    for sources, platforms, message in [
        ([folder] * 3, [], "only two studies"),
        ([folder], ["a", "b", "c"], "more than twice"),
        ([folder], ["rig", "rog"], "no runs on 'rog'. Did you mean 'rig'"),
        ([folder, study(tmp_path / "empty")], [], "nothing has been measured"),
        ([write(tmp_path / "x.zip", "text")], [], "no zip file"),
    ]:
        with pytest.raises(InputError, match=message):
            compare(*sources, platforms=platforms)
