"""Phases from the Cerebras Model Zoo's log."""

import json
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest
import xarray as xr
from pytest import approx

from helpers import ROOT, by_name, cli, energy_of, warned, write
from wattathlon.errors import InputError
from wattathlon.launch import local
from wattathlon.readers import read_path
from wattathlon.readers.layout import Layout
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import load_plan

START = datetime(2025, 3, 14, 10, tzinfo=UTC)
RUN = [
    (0, "Effective batch size is 10."),
    (5, "Starting train loop 1 of 1, from global step 101 to 400 (300 steps)"),
    (10, "Compiling the model. This may take a few minutes."),
    (10, "Initiating a new compile wsjob against the cluster server."),
    (20, "Poll ingress status: Waiting for job running, current job status: Queueing"),
    (110, "Poll ingress success: Job ingress ready"),
    (160, "Compile was successful!"),
    (160, "Initiating a new execute wsjob against the cluster server."),
    (180, "Poll ingress success: Job ingress ready"),
    (200, "Beginning appliance run"),
    (300, "| Train Device=CSX, Step=200, Loss=nan, Rate=99 samples/sec, GlobalRate=10.00 samples/sec"),
    (300, "Saving checkpoint at step 200"),
    (340, "Saved checkpoint model_dir/checkpoint_200.mdl"),
    (500, "| Train Device=CSX, Step=400, GlobalRate=1e+01 samples/sec, TimeRemaining>1 day, 2:03:04"),
    (500, "Saving checkpoint at step 400"),
    (530, "Saved checkpoint model_dir/checkpoint_400.mdl"),
    (530, "Training completed successfully!"),
    (540, "Processed 3000 training sample(s) in 535.0 seconds."),
]
DURATIONS = {"setup": 10, "queue": 120, "compile": 50, "train": 300, "checkpoint": 30}


def run_log(folder, events=RUN, form="{} INFO:   {}", edits=()):
    text = "".join(form.format(f"{START + timedelta(seconds=t):%F %T},000", said) + "\n" for t, said in events)
    for old, new in edits:
        text = text.replace(old, new)
    return write(folder / "run.log", text)


def export(folder, start_s=-10):
    times = (START + timedelta(seconds=start_s + t) for t in range(0, 570, 2))
    return write(folder / "export.csv", "".join(["time,system_kw\n", *(f"{time:%FT%TZ},20\n" for time in times)]))


def durations(summary):
    return {phase["name"]: phase["duration_s"] for phase in summary["phases"]}


def test_the_published_log_gives_its_durations(public_data):
    summary = json.loads(cli("energy", "--phases", public_data / "cerebras" / "llama2-7b.log", "--json").stdout)
    expected = {"setup": 1.470, "checkpoint": 467.569, "image_build": 0.079, "queue": 820.574 + 50.202}
    expected |= {"compile": 2047.443, "weights": 87.151, "programming": 85.373, "priming": 0.052, "train": 7745.089}
    assert durations(summary) == approx(expected, abs=1e-6)
    assert summary["duration_s"] == approx(11392.161, abs=1e-6)
    assert [phase["name"] for phase in summary["phases"] if not phase["complete"]] == ["train"]
    assert not warned(summary, "GlobalRate")


@pytest.mark.parametrize(
    ("form", "edits"),
    [
        ("{} INFO:   {}", []),
        ("  {} INFO:   [1/4] {}\n\n100%|#####| 4/4", [("Poll ingress success:", "Ingress is ready:")]),
        ("{} INFO:   {}", [("train loop 1 of 1, from global step 101", "training loop 1, from global step 100")]),
        (
            "{} INFO:   {}",
            [
                ("Starting train loop", "Unknown wording"),
                (
                    "Step=400",
                    "Step=300, GlobalRate=10 samples/sec\n2025-03-14 10:08:20,000 INFO:   | Train Device=CSX, Step=400",
                ),
                ("Device=CSX", "Device=xla:0"),
                ("checkpoint at step", "checkpoint at global step"),
                ("Training completed successfully!", "Training Complete. Completed 3000 sample(s) in 535 seconds"),
            ],
        ),
    ],
)
def test_each_releases_wording_gives_the_same_phases(tmp_path, form, edits):
    summary = energy_of(phases=run_log(tmp_path, form=form, edits=edits))
    assert durations(summary) == approx(DURATIONS)
    assert by_name(summary["phases"])["train"]["work"] == {"samples": 3000}
    assert summary["warnings"] == []


def test_the_queue_is_in_no_total_and_a_checkpoint_takes_nothing_from_training(tmp_path):
    summary = energy_of(export(tmp_path, 0), phases=run_log(tmp_path), zone="UTC")
    phases = by_name(summary["phases"])
    assert (phases["queue"]["energy_j"], phases["train"]["energy_j"]) == (None, approx(300 * 20e3))
    assert (summary["energy_j"], summary["coverage"]) == approx(((540 - 120) * 20e3, 1))
    assert summary["meters"][0]["mean_w"] == approx(20e3)
    assert {one["name"]: one["energy_j"] for one in summary["overlays"]} == approx({"checkpoint": 8e5, "queue": 24e5})


@pytest.mark.parametrize(
    ("events", "unfinished"),
    [
        (RUN[:2], {"setup": 5}),
        (RUN[:5], {"queue": 10}),
        ([*RUN[:6], (130, "Exploring floorplans")], {"compile": 20}),
        (RUN[:13], {"train": 100}),
        ([*RUN[:11], RUN[-1]], {"train": 100}),
    ],
)
def test_an_unfinished_log_gives_an_incomplete_phase(tmp_path, events, unfinished):
    phases = energy_of(phases=run_log(tmp_path, events))["phases"]
    found = {phase["name"]: phase["duration_s"] for phase in phases if not phase["complete"]}
    assert found == approx(unfinished)


def test_a_cached_compile_and_a_loop_with_no_progress_end_where_the_next_thing_begins(tmp_path):
    events = [*RUN[:6], (112, "Found existing cached compile with hash: cs_1"), *RUN[7:10], RUN[16], RUN[17]]
    found = durations(energy_of(phases=run_log(tmp_path, events)))
    assert (found["compile"], found["train"]) == (50, 330)


def test_a_log_that_stops_in_a_later_loop_is_unfinished(tmp_path):
    assert read_path(run_log(tmp_path)).attempts[0].status == "complete"
    more = [(600, "Starting train loop 2 of 2, from global step 401 to 700")]
    assert read_path(run_log(tmp_path, RUN + more)).attempts[0].status == "incomplete"


def test_a_log_that_starts_midway_counts_from_its_first_step(tmp_path):
    train = by_name(energy_of(phases=run_log(tmp_path, [(290, RUN[0][1]), *RUN[10:]]))["phases"])["train"]
    assert (train["duration_s"], train["work"]) == (200, {"samples": 2000})


def test_evaluation_is_a_phase_of_its_own(tmp_path):
    more = [
        (600, "Beginning appliance run"),
        (650, "| Eval Device=CSX, GlobalStep=400, Batch=25, Loss=1, Rate=5 samples/sec, GlobalRate=5 samples/sec"),
        (651, "Evaluation completed successfully!"),
    ]
    evaluate = by_name(energy_of(phases=run_log(tmp_path, RUN + more))["phases"])["evaluate"]
    assert (evaluate["duration_s"], evaluate["work"], evaluate["complete"]) == (50, {"samples": 250}, True)


def test_clocks_that_cannot_be_joined_are_named_with_the_likely_offset(tmp_path):
    log = run_log(tmp_path, edits=[("Queueing", "Queueing since 2025-03-14 15:00:11 +0000 UTC")])
    assert warned(energy_of(phases=log), "seems to be UTC-5")
    with pytest.raises(InputError, match=r"run\.log: .*time zone needed"):
        energy_of(export(tmp_path), phases=log)
    with pytest.raises(InputError, match=r"10:00:00 to .* miss the samples .* 15:00:00 to .* 5 h behind"):
        energy_of(export(tmp_path, 5 * 3600), phases=log, zone="UTC")
    with pytest.raises(InputError, match="no line starts with a time"):
        energy_of(phases=run_log(tmp_path, form="INFO:tensorflow:{1}"))


def template(folder, start=START, seconds=range(-10, 560, 2), edits=(), zone="Z"):
    """Copy the platform and the study that come with Wattathlon, and write an export with their columns."""
    for name in ("platforms", "studies"):
        text = (ROOT / "config" / name / "cerebras.yaml").read_text()
        for old, new in edits:
            text = text.replace(old, new)
        write(folder / "config" / name / "cerebras.yaml", text)
    columns = ("cs_pdu1", "cs_pdu2", "management1", "worker1", "worker2", "memoryx1")
    rows = (f"{start + timedelta(seconds=t):%FT%T.%f}{zone},9000,9000,400,300,300,1000\n" for t in seconds)
    header = ",".join(["time", *(f"{name} (W)" for name in columns)])
    write(folder / "config" / "platforms" / "exports" / "day.csv", "".join([header, "\n", *rows]))
    return folder / "config" / "platforms" / "cerebras.yaml", folder / "config" / "studies" / "cerebras.yaml"


def test_a_long_export_is_cut_to_the_job_and_its_nodes_keep_their_numbers(tmp_path):
    platform, _ = template(tmp_path, seconds=range(-5000, 5000, 2))
    given = {"phases": run_log(tmp_path), "zone": "UTC"}
    assert energy_of(platform.parent / "exports" / "day.csv", **given)["energy_j"] == approx((540 - 120) * 20e3)
    names = by_name(energy_of(platform_path=platform, **given)["meters"]).keys()
    assert names >= {"cs1", "cs2", "worker1", "worker2"}


def test_the_template_works_from_a_log_and_an_export_alone(tmp_path):
    platform, study = template(tmp_path, seconds=range(-400, 560, 2), edits=[("# logs:", "logs:"), ("#   - ", "  - ")])
    study.write_text(study.read_text().partition("measure:")[0])
    run_log(platform.parent)
    write(platform.parent / "idle.csv", "phase,start,end\nidle,2025-03-14 09:54,2025-03-14 09:59\n")
    cli("run", "-d", tmp_path, "--study", study, "--", "--until", "attribute")
    runs = xr.load_dataset(tmp_path / "results" / "study.nc").swap_dims(run="benchmark")
    assert float(runs.total_energy.sel(benchmark="idle", phase="idle")) == approx(300 * 20e3)
    run = runs.sel(benchmark="pretrain")
    assert float(run.total_energy.sum(skipna=False)) == float(run.energy.sum()) == approx((540 - 120) * 20e3)
    assert float(run.total_energy.sel(phase="train") / run.samples.sel(phase="train")) == approx(2000)
    assert (float(run.duration.sel(phase="queue")), run.total_basis.sel(phase="queue")) == (120, "absent")


def test_the_template_runs_a_job_and_leaves_the_client_host_out(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "CST6")
    events = write(tmp_path / "events.json", json.dumps([(t / 1000, said) for t, said in RUN]))
    job = f"{sys.executable} {ROOT / 'tests' / 'stand_ins' / 'model_zoo.py'}"
    edits = [("cszoo fit", job), ("params.yaml", str(events)), ("repeats: 3", "repeats: 1")]
    edits += [(f"# {key}:", f"{key}:") for key in ("clock_offset_s", "accuracy", "clock_uncertainty_s", "current")]
    platform, study = template(tmp_path, datetime.fromtimestamp(time.time(), UTC), range(-10, 120), edits)
    plan = load_plan(study, tmp_path, Ledger(tmp_path / "raw"))
    (job,) = plan.select([], ["pretrain"])
    assert not any("modelled" in message for message in local.check(plan, job, job.runs, tmp_path))
    local.launch(plan, job, job.runs, tmp_path / "raw", lambda *_: None)
    summary = energy_of(*(tmp_path / "raw").iterdir(), platform_path=platform)
    phases = by_name(summary["phases"])
    assert (list(phases), phases["train"]["work"]) == (list(DURATIONS), {"samples": 3000})
    watts = {name: joules / phases["train"]["duration_s"] for name, joules in phases["train"]["subsystems"].items()}
    assert watts == approx({"accelerator": 18000, "management": 400, "worker": 600, "memoryx": 1000})
    assert summary["energy_j"] == approx(20e3 * (summary["duration_s"] - phases["queue"]["duration_s"]))
    assert (summary["basis"], summary["boundary"]) == ("measured", "system")
    assert any(not meter["counted"] for meter in summary["meters"])
    assert not warned(summary, "arrival")


def test_a_platforms_export_that_misses_the_log_is_named_with_the_likely_offset(tmp_path):
    platform, _ = template(tmp_path, zone="-05:00")
    with pytest.raises(InputError, match=r"10:00:00 to .* miss the samples .* 14:59:50 to .* 5 h behind"):
        energy_of(phases=run_log(tmp_path), zone="UTC", platform_path=platform)
    summary = energy_of(phases=run_log(tmp_path), zone="America/Chicago", platform_path=platform)
    assert summary["energy_j"] == approx((540 - 120) * 20e3)
    write(platform.parent / "late.csv", "time,worker1 (W)\n2025-03-14 17:00,1\n2025-03-14 17:10,1\n")
    platform.write_text(platform.read_text().replace("subsystem: worker", "subsystem: worker\n    path: late.csv"))
    summary = energy_of(phases=run_log(tmp_path), zone="America/Chicago", platform_path=platform)
    assert (summary["energy_j"], warned(summary, "telemetry.worker", "2 h behind")) == (None, True)


def test_energy_says_what_it_takes_of_a_platform_file_and_what_not(tmp_path):
    export = "".join(f"2025-03-14T{14 + minute // 60}:{minute % 60:02}:00Z,1\n" for minute in range(120))
    write(tmp_path / "export.csv", f"time,kW\n{export}")
    logs = f"logs: [{{path: {run_log(tmp_path).name}, benchmark: b, timezone: America/Chicago}}]"
    platform = write(tmp_path / "site.yaml", f"telemetry: {{wafer: {{path: export.csv}}}}\n{logs}")
    assert energy_of(phases=run_log(tmp_path), platform_path=platform)["energy_j"] == approx((540 - 120) * 1000)
    assert warned(energy_of(platform_path=platform), "all of the telemetry", "--phases")
    with pytest.raises(InputError, match="give each entry its `clock_offset_s`"):
        energy_of(phases=run_log(tmp_path), platform_path=platform, layout=Layout(clock_offset_s=5))
