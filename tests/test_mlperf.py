import csv
import re
from datetime import datetime

import pandas as pd
import pytest
import xarray as xr
from pytest import approx

from helpers import ROOT, by_name, cli, energy_json, energy_of, mlperf_run, warned
from wattathlon.errors import InputError
from wattathlon.report.wording import amount

RUNS = [
    *(f"{system}-resnet50" for system in ("h200x8", "h100x8", "a100x8", "ai100x8", "speedai240x6", "l4x1", "orin")),
    *(f"{system}-bert" for system in ("h100x8", "a100x8", "ai100x8")),
    "h200x8-llama2-70b",
]
WINDOW_J = 87.5 + 300 + 350 + 125


@pytest.fixture(scope="module")
def answers(public_data):
    found = {}
    with (public_data / "answers.csv").open() as file:
        for row in csv.DictReader(file):
            if row["set"].startswith("mlperf-inference/"):
                found.setdefault(row["set"].split("/")[1], {})[row["quantity"]] = float(row["value"])
    assert sorted(found) == sorted(RUNS)
    return found


@pytest.mark.parametrize("run", RUNS)
def test_published_runs_give_their_answers(public_data, answers, run):
    folder, answer = public_data / "mlperf-inference" / run / "run_1", answers[run]
    official = energy_json(folder, "--method", "mlperf")
    assert by_name(official["phases"])["inference"]["mean_w"] == approx(answer["mean_power"], rel=1e-6)
    assert official["meters"][0]["samples"] == answer["samples_in_window"]
    inference = by_name(energy_of(folder)["phases"])["inference"]
    assert inference["energy_j"] == approx(answer["energy_trapezoid"], rel=1e-5)
    assert inference["duration_s"] == approx(answer["window"], abs=1e-9)


def test_the_shipped_study_compares_the_published_systems(public_data, answers, tmp_path):
    study_file = ROOT / "config" / "studies" / "mlperf-inference.yaml"
    cli("run", "-d", tmp_path, "--study", study_file, env={"MLPERF_LOGS": str(public_data / "mlperf-inference")})
    results = tmp_path / "results"
    study = xr.load_dataset(results / "study.nc")
    assert (study.sizes["run"], set(study.basis.values.flat), set(study.boundary.values)) == (
        11,
        {"measured"},
        {"system"},
    )
    report = (results / "report.html").read_text()
    for run, answer in answers.items():
        system, model = run.split("-", 1)
        rows = pd.read_csv(results / "tables" / f"comparison.{model}.csv").set_index(["system", "unit"])
        row = rows.loc[system, "token" if model == "llama2-70b" else "sample"]
        assert row.energy_per_unit_j == approx(answer["time_weighted_mean_power"] / answer["throughput"], rel=1e-6)
        assert f">{amount(row.energy_per_unit_j, row.energy_per_unit_j_uncertainty)}<" in report
    # LoadGen issued eleven passes over 24,576 prompts, which is more than its generated_samples_per_query.
    assert float(study.samples.where(study.benchmark == "llama2-70b").max()) == approx(11 * 24576, rel=1e-6)
    assert "11 complete" in cli("status", "-d", tmp_path, "--study", study_file).stdout


def test_the_json_has_the_documented_shape(tmp_path):
    summary = energy_json(mlperf_run(tmp_path))
    assert (summary["format"], summary["energy_j"], summary["warnings"][1:]) == ("mlperf-inference", 1200, [])
    meter = {"name": "wall", "basis": "measured", "samples": 7, "duration_s": 6, "energy_j": 1200, "mean_w": 200}
    assert meter.items() <= summary["meters"][0].items()
    (phase,) = summary["phases"]
    assert {"name": "inference", "duration_s": 3, "energy_j": WINDOW_J, "mean_w": 287.5}.items() <= phase.items()
    assert energy_of(tmp_path, method="mlperf")["energy_j"] == approx(900)


def test_phases_alone_have_no_energy(tmp_path):
    summary = energy_json("--phases", mlperf_run(tmp_path) / "mlperf_log_detail.txt")
    assert (summary["energy_j"], summary["meters"]) == (None, [])
    assert [(p["name"], p["duration_s"], p["energy_j"], p["mean_w"]) for p in summary["phases"]] == [
        ("inference", 3, None, None)
    ]


def test_files_are_known_by_content_and_can_be_given_apart(tmp_path):
    power = (mlperf_run(tmp_path) / "spl.txt").rename(tmp_path / "power.log")
    detail = (tmp_path / "mlperf_log_detail.txt").rename(tmp_path / "detail.log")
    assert energy_of(power)["phases"] == []
    assert energy_of(power, phases=detail)["phases"] == energy_of(detail, power)["phases"]
    assert energy_of(power, phases=detail)["phases"][0]["energy_j"] == approx(WINDOW_J)


def test_runs_at_different_times_are_summed_and_overlapping_ones_refused(tmp_path):
    first, later = mlperf_run(tmp_path / "a"), mlperf_run(tmp_path / "b", start=datetime(2024, 3, 5))
    summary = energy_of(first, later)
    assert (summary["energy_j"], summary["phases"][0]["energy_j"]) == approx((2400, 2 * WINDOW_J))
    with pytest.raises(InputError, match="twice"):
        energy_of(first, mlperf_run(tmp_path / "c"))


SAVED = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "tabs": lambda text: text.replace(",", "\t").encode(),
    "quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text).encode(),
    "spaces": lambda text: text.replace(",", " , ").encode(),
    "title and empty rows": lambda text: ("Power log\n\n" + text.replace("\n", "\n,,,\n")).encode(),
    "lower case": lambda text: text.lower().encode(),
    "newest first": lambda text: "\n".join(reversed(text.splitlines())).encode(),
    "torn last line": lambda text: (text + "Time,03-04-2024 12:00:07.000,Watts,1").encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_log_as_people_save_it_gives_the_same_joules(tmp_path, how):
    power = mlperf_run(tmp_path) / "spl.txt"
    power.write_bytes(SAVED[how](power.read_text()))
    summary = energy_of(tmp_path)
    assert (summary["energy_j"], summary["phases"][0]["energy_j"]) == approx((1200, WINDOW_J))


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("spl.txt", "200.000000", "2OO", r"spl.txt: line 3: '2OO' is not a number"),
        ("spl.txt", "200.000000", "200,5", r"spl.txt: line 3: .* is not of the form"),
        ("spl.txt", "200.000000", '"1,200"', r"line 3: the comma .* may mark decimals or thousands"),
        ("spl.txt", "03-04-2024", "24-03-2024", r"line 1: .* month first"),
        ("spl.txt", " 12:", " 13:", r"13:00:00 to .* miss the window"),
        ("spl.txt", "Time", "Tim", r"line 1: .* is not of the form"),
        ("spl.txt", ",", "x", r"no line holds"),
        ("mlperf_log_detail.txt", "power_end", "other", r"there is no power_end"),
        ("mlperf_log_detail.txt", "12:00:04", "12:00:00", r"power_end is not after"),
    ],
)
def test_a_bad_log_is_refused_with_the_place(tmp_path, file, old, new, said):
    path = mlperf_run(tmp_path) / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=said):
        energy_of(tmp_path)


def test_a_failed_reading_is_missing_under_both_methods(tmp_path):
    mlperf_run(tmp_path, watts=[100, 100, 100, -1, 100, 100])
    for method in ("trapezoid", "mlperf"):
        summary = energy_of(tmp_path, method=method)
        assert summary["phases"][0]["mean_w"] == approx(100)
        assert warned(summary, "no value")


def test_the_end_of_summer_time_needs_a_zone(tmp_path):
    stamps = [f"{hour:02}:{minute:02}" for hour in (1, 2, 2, 3) for minute in range(0, 60, 10)]
    lines = [f"Time,10-26-2025 {stamp}:00.000,Watts,1000,Volts,230\n" for stamp in stamps]
    (tmp_path / "spl.txt").write_text("".join(lines))
    with pytest.raises(InputError, match="--timezone"):
        energy_of(tmp_path)
    assert energy_of(tmp_path, zone="Europe/Berlin")["energy_j"] == approx(1000 * 23 * 600)


@pytest.mark.parametrize(
    ("values", "samples"),
    [
        ({}, 150),
        (
            {"effective_scenario": "Server", "result_completed_samples_per_sec": 10, "result_samples_per_second": None},
            30,
        ),
        ({"effective_scenario": "MultiStream", "result_query_count": 7, "effective_samples_per_query": 8}, 56),
    ],
)
def test_samples_follow_the_scenario(tmp_path, values, samples):
    assert energy_of(mlperf_run(tmp_path, **values))["phases"][0]["work"] == approx({"samples": samples})


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "nothing to read"),
        (["nowhere"], "nowhere: No such file"),
        (["."], "Did you mean run_1?"),
        (["run_1", "--timezone", "Europe/Berln"], "Did you mean 'Europe/Berlin'"),
    ],
)
def test_bad_arguments_exit_with_2_and_print_no_json(tmp_path, arguments, said):
    mlperf_run(tmp_path / "run_1")
    done = cli("energy", *arguments, "--json", cwd=tmp_path, status=2)
    assert (said in done.stderr, done.stdout) == (True, "")
