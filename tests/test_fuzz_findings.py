"""What fuzzing has found, each with its right outcome."""

import json
import math
import re

import pandas as pd
import pytest
from pytest import approx

from benchmarks.fuzz.cases import FORMATS, OPTIONS, case_in, case_of, emptied, written
from benchmarks.fuzz.targets import TARGETS
from helpers import by_name, energy_of, warned
from logs import START_S, saved, summary_of_file
from wattathlon.archive import rewriting
from wattathlon.cli.energy import layout_of
from wattathlon.errors import InputError, WattathlonError
from wattathlon.host import allocation, tether
from wattathlon.readers import formats
from wattathlon.readers.sacct_table import nodes_of
from wattathlon.record.meters.redfish_schema import properties
from wattathlon.study.bounded_yaml import documents_in
from wattathlon.study.document import Document
from wattathlon.study.platforms import load_platform

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ENDLESS, HUGE, DEEP = "9" * 5000, "9" * 400, "[" * 3000
RUN = {"id": "a", "benchmark": "b", "workload": "idle"}


@pytest.fixture
def run(tmp_path):
    """Give files to a target, and return what it makes of them."""
    return lambda target, files: TARGETS[target].run(case_of(files), emptied(tmp_path / "case"))


def changed(content, path, value):
    """Return JSON with the value at a path such as `meters.0.unit` replaced."""
    inner = top = json.loads(content)
    *outer, last = (int(key) if key.isdecimal() else key for key in path.split("."))
    for key in outer:
        inner = inner[key]
    inner[last] = value
    return top


def recording(folder, name, file, change):
    files = case_in(FORMATS / name)
    written(files | case_of({file: change(files[file])}), folder)
    return folder


def test_every_format_has_a_target():
    assert {*formats.READERS, *formats.ANY_TABLE} <= TARGETS.keys()


@pytest.mark.parametrize(
    ("name", "file", "path", "value", "said"),
    [
        ("recording-3", "recording.json", "format_version", math.inf, "not a readable recording header"),
        ("recording-3", "recording.json", "unix_ns", 10**19, "unix_ns is missing or not valid"),
        ("recording-3", "recording.json", "monotonic_ns", "0", "monotonic_ns is missing"),
        ("recording-3", "recording.json", "environment", 1, "environment is missing"),
        ("recording-3", "recording.json", "platform_file", {"rate_hz": 0}, "`platform_file` is damaged"),
        ("recording-3", "recording.json", "platform_file", {"meters": {"a": {"source": "constant"}}}, "is damaged"),
        ("recording-3", "meters.json", "meters.0.unit", None, "meters[0].unit is missing"),
        ("recording-3", "meters.json", "meters.0.unit", "J", "meters[0].unit is missing"),
        ("recording-3", "meters.json", "meters.0.subsystem", [], "meters[0].subsystem is missing"),
        ("recording-3", "meters.json", "meters.0.basis", "x", "meters[0].basis is missing"),
        ("recording-3", "meters.json", "meters.0.wrap", "1", "meters[0].wrap is missing"),
        ("recording-3", "meters.json", "meters.0.refresh_s", 1e19, "meters[0].refresh_s is missing"),
        ("recording-3", "meters.json", "meters.0.period_s", 1e-320, "meters[0].period_s is missing"),
        ("recording-3", "meters.json", "meters.0.parent", "bmc", "meters[0].parent is missing"),
        ("recording-3", "meters.json", "messages", None, "messages is missing"),
        ("recording-2/telemetry", "recording.json", "kind", "log", "log.run is missing"),
        ("recording-2/telemetry", "recording.json", "log.files", [1], "log.files[0] is missing"),
        ("recording-2/telemetry", "recording.json", "log.timezone", "x", "no time zone is named 'x'"),
        ("recording-2/telemetry", "recording.json", "log.layout.unit", "x", "`log.layout` is damaged"),
    ],
)
def test_a_damaged_header_or_list_of_meters_is_refused_by_its_key(tmp_path, name, file, path, value, said):
    with pytest.raises(InputError, match=f"{file}.*{re.escape(said)}"):
        energy_of(recording(tmp_path, name, file, lambda text: changed(text, path, value)))


@pytest.mark.parametrize("file", ["recording.json", "meters.json"])
def test_a_recording_nested_without_end_is_refused(tmp_path, file):
    with pytest.raises(InputError, match="nested too deeply"):
        energy_of(recording(tmp_path, "recording-3", file, lambda _: DEEP))


@pytest.mark.parametrize(
    ("file", "event"),
    [
        ("runs.jsonl", {"event": "launch_end"}),
        ("runs.jsonl", {"event": "launch_end", "t": None}),
        ("runs.jsonl", {"event": "launch_end", "t": 1, "unix_ns": "x"}),
        ("runs.jsonl", {"event": "run_begin", "t": 1, "run": RUN | {"x": 1}}),
        ("runs.jsonl", {"event": "run_end", "t": 1}),
        ("runs.jsonl", {"event": "host", "t": 1, "node": [], "host": "c", "meters": []}),
        ("runs.jsonl", {"event": "clock", "t": 1, "offsets": [None]}),
        ("phases/alpha-1.jsonl", {"event": "open", "rank": 0}),
        ("phases/alpha-1.jsonl", {"event": "begin", "id": 1, "name": "x", "t": "1", "thread": 1}),
        ("phases/alpha-1.jsonl", {"event": "end", "id": 0, "t": 1, "work": {"samples": -1}, "complete": True}),
        ("phases/alpha-1.jsonl", DEEP),
    ],
    ids=lambda given: str(given)[:40],
)
def test_a_malformed_event_costs_only_its_line(tmp_path, file, event):
    line = case_of({"": event})[""] + b"\n"
    summary = energy_of(recording(tmp_path, "recording-3", file, lambda text: text + line))
    assert warned(summary, "is damaged and was skipped")
    assert summary["phases"] == energy_of(FORMATS / "recording-3")["phases"]


def test_a_repeated_host_is_counted_once(tmp_path):
    summary = energy_of(recording(tmp_path, "recording-3", "runs.jsonl", lambda text: text.splitlines(True)[1] + text))
    assert summary["meters"] == energy_of(FORMATS / "recording-3")["meters"]


def test_two_meters_of_one_name_keep_their_own_readings(tmp_path):
    def twice(text):
        return changed(text, "meters", 2 * json.loads(text)["meters"])

    summary = energy_of(recording(tmp_path, "recording-3", "meters.json", twice))
    assert by_name(summary["meters"])["alpha/bmc.2"]["samples"] == 0
    assert summary["energy_j"] == energy_of(FORMATS / "recording-3")["energy_j"]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("start_ns", 10**19),
        ("end_ns", None),
        ("end_ns", 0),
        ("warnings", None),
        ("meters.0.name", 1),
        ("meters.0.unit", "x"),
        ("meters.0.basis", "x"),
        ("meters.0.accuracy", "x"),
        ("meters.0.refresh_s", 1e308),
        ("meters.0.parent", []),
        ("windowed", [0]),
    ],
)
def test_a_damaged_excerpt_is_refused(run, path, value):
    (files,) = TARGETS["excerpt"].seeds()
    with pytest.raises(InputError, match="not a readable excerpt"):
        run("excerpt", files | {"excerpt.json": changed(files["excerpt.json"], f"parts.0.{path}", value)})


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"clock_offset_s": 1e30}, "--clock-offset"),
        ({"interval_s": 1e30}, "--interval"),
        ({"interval_s": 1e-12}, "--in"),
    ],
)
def test_seconds_that_no_clock_can_hold_are_refused(given, said):
    with pytest.raises(InputError, match=f"{said}.*should be between"):
        layout_of([], [], None, **given)


def test_a_unit_that_would_overflow_is_refused():
    with pytest.raises(InputError, match="--unit: input should be a unit"):
        layout_of([], ["1e300 W"], None)


def table(*rows, header="time,power (W)"):
    return "".join(f"{row}\n" for row in (header, *rows))


@pytest.mark.parametrize(
    ("text", "layout", "said"),
    [
        (table("0,5", "1e308,5", "2,5"), {}, "line 3.*too large for a time"),
        (table("0,5", "1e999,5", "2,5"), {}, "line 3.*too large for a time"),
        (table("2024-01-01 10:00:00,5", f"2024-01-{ENDLESS} 10:00:01,5"), {}, "line 3.*has no date"),
        (table("0,5", "1,5"), {"devices": 10**9}, "too few for 1000000000 devices"),
        (table(*["5"] * 200, header="power (W)"), {"interval_s": 1e7}, "would last for decades"),
        ("9999-03-21 15:41:45,021 INFO:   Effective batch size is 2.\n", {}, "line 1.*is not a time"),
        ('1700000000\n{"card0": {"Average Graphics Package Power (W)": "5\\ud800"}}\n', {}, "is not a number"),
        (2 * '{"timestamp": "\\ud800", "PowerConsumedWatts": 5}\n', {}, "is not a time"),
        ("a\n" + " " * 100_000 + "b", {}, "not a recording or a log of a known format"),
        (':::MLLOG {"time_ms": 1, "name": "run_start"}\n', {"format": "mlperf-training"}, "no run_start"),
    ],
    ids=lambda given: str(given)[:30],
)
def test_a_log_is_refused_at_its_fault(tmp_path, text, layout, said):
    with pytest.raises(InputError, match=said):
        summary_of_file(saved(tmp_path, text), **layout)


@pytest.mark.parametrize("absurd", ["1e308", "-1e308", "1e999"])
def test_the_largest_numbers_are_no_readings(tmp_path, absurd):
    values = [[START_S + t, watts] for t, watts in enumerate(["100", absurd, "100"])]
    reply = {"resultType": "matrix", "result": [{"metric": {"__name__": "pdu_watts"}, "values": values}]}
    for text in (table(*(f"{t},{watts}" for t, watts in values)), json.dumps(reply)):
        summary = summary_of_file(saved(tmp_path, text))
        assert (summary["energy_j"], warned(summary, "1 read(s) gave no value")) == (approx(200), True)


def test_two_readings_that_hardly_differ_are_no_step_of_the_sensor(tmp_path):
    rows = [f"{START_S + t},{watts}" for t, watts in enumerate(["1e-320", "2e-320", "100", "200"])]
    assert summary_of_file(saved(tmp_path, table(*rows)))["energy_j"] == approx(200)


def test_a_window_that_holds_less_than_those_inside_it_gives_no_negative_energy(tmp_path):
    rows = ["1,step,2,500", "3,step,2,700", "0,epoch,6,6"]
    summary = summary_of_file(saved(tmp_path, table(*rows, header="start_time,window_name,elapsed_time,gpu2_energy")))
    assert {row["name"]: row["energy_j"] for row in summary["phases"]} == {"epoch": None, "step": approx(1200)}


def test_parquet_whose_column_is_named_in_no_encoding_is_refused(run):
    data = pd.DataFrame({"time": [0, 1], "power (W)": 5}).to_parquet(compression=None, store_schema=False)
    with pytest.raises(InputError, match="damaged"):
        run("parquet", {"log.parquet": data.replace(b"power", b"\xf0ower"), OPTIONS: {"layout": {"format": "table"}}})


@pytest.mark.parametrize(
    ("row", "said"),
    [("1e308,9,9,9", "more than any batch_size"), ("1e999,9,9,9", "more than any"), ("9,9,9,1e-30", "the run took")],
)
def test_a_result_that_no_run_can_have_is_refused(run, row, said):
    columns = {"batch_size": "b", "prompt_tokens": "i", "output_tokens": "o", "tokens_per_s": "tps"}
    layout = {"summary": {"columns": columns, "parameters": {"model": "m"}}}
    with pytest.raises(InputError, match=f"line 2.*{said}"):
        run("results", {"log": table(row, header="b,i,o,tps"), OPTIONS: {"layout": layout}})


def test_an_endless_number_numbers_no_device(tmp_path):
    rows = [f"{START_S + t},{ENDLESS},100" for t in (0, 2)]
    summary = summary_of_file(saved(tmp_path, table(*rows, header="timestamp,gpu,socket_power")))
    assert by_name(summary["meters"])["amdgpu0"]["energy_j"] == approx(200)
    rows = "".join(
        f"{START_S + t}\n| Serial | ID | Power |\n| a | 0 | 100 W |\n| a | {ENDLESS} | 5 W |\n" for t in (0, 2)
    )
    assert summary_of_file(saved(tmp_path, f"| gc-monitor |\n{rows}"))["energy_j"] == approx(200)


@pytest.mark.parametrize(("batch", "last_step"), [(HUGE, 20), (2, 1)], ids=["endless batch", "step goes back"])
def test_cerebras_counts_no_impossible_samples(tmp_path, batch, last_step):
    said = [f"Effective batch size is {batch}.", *(f"| Train Device=CSX, Step={n}" for n in (10, last_step))]
    text = "".join(f"2024-03-21 15:41:4{t},000 INFO:   {line}\n" for t, line in enumerate(said))
    summary = summary_of_file(saved(tmp_path, text))
    assert (by_name(summary["phases"])["train"]["work"], warned(summary, "has no samples")) == ({}, True)


def test_an_endless_throughput_is_none(tmp_path):
    stated = {"power_begin": "03-04-2024 12:00:01", "power_end": "03-04-2024 12:00:04"}
    stated["result_samples_per_second"] = int(HUGE)
    text = "".join(f":::MLLOG {json.dumps({'key': key, 'value': value})}\n" for key, value in stated.items())
    assert warned(summary_of_file(saved(tmp_path, text)), "gives no throughput")


def test_a_list_of_more_nodes_than_any_machine_has_is_not_spelt_out():
    assert nodes_of("n[1-42949672954]") == nodes_of(f"n[{'1-99999,' * 5000}1]") == nodes_of("n[1-999][1-999]") == set()
    assert nodes_of("n[0000009-0000010]") == {"n0000009", "n0000010"}


def test_json_nested_without_end_is_anonymised_as_text(tmp_path):
    (path,) = written(case_of({"a.json": f"{DEEP} alpha"}), tmp_path)
    assert rewriting.rewritten(path, lambda text, _: text.replace("alpha", "host-1")) == f"{DEEP} host-1".encode()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("device: !!set", "a tag does not fit"),
        ("device: !!bool x", "a tag does not fit"),
        ("meters: {gpu: {refresh_s: 1e30}}", "refresh_s: input should be between"),
        ("dataset: ~nobody-here/a.yaml\nlogs: [{path: a, benchmark: b}]", "outside the archive"),
    ],
)
def test_a_platform_file_is_refused_at_its_fault(run, text, said):
    with pytest.raises(InputError, match=said):
        run("platform-yaml", {"given.yaml": text})


def test_the_home_of_an_unknown_user_is_a_plain_name(tmp_path):
    path = saved(tmp_path, "meters: {bmc: {source: redfish, url: 'http://bmc.invalid', ca_file: ~nobody-here/ca}}")
    assert load_platform(Document(path)).meters["bmc"].ca_file == str(tmp_path / "~nobody-here/ca")


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        ("config.json", {"architectures": 1}, "architectures is missing"),
        ("config.json", {"auto_map": True}, "auto_map is missing"),
        ("config.json", {"text_config": {"rope_scaling": True}}, "text_config.rope_scaling is missing"),
        ("config.json", {"rope_scaling": {"factor": math.nan}}, "rope_scaling.factor is missing"),
        ("config.json", {"rope_scaling": {"original_max_position_embeddings": {}}}, "rope_scaling.original"),
        ("config.json", DEEP, "no JSON object"),
        ("model.safetensors.index.json", {"weight_map": []}, "weight_map is missing"),
        ("model.safetensors.index.json", {"weight_map": {"a": None}}, "weight_map"),
        ("pins.json", DEEP, "expected a commit"),
        ("pins.json", ENDLESS, "expected a commit"),
    ],
    ids=lambda given: str(given)[:30],
)
def test_a_models_file_is_refused_by_its_key(run, file, content, said):
    with pytest.raises(InputError, match=f"{file}: .*{said}"):
        run("model-files", {file: content})


@pytest.mark.parametrize("shape", ["4", "[-4]", "[2.5]", "['x']", f"['x', {HUGE}]"], ids=lambda shape: shape[:9])
def test_tokens_of_an_impossible_shape_are_refused(run, shape):
    with pytest.raises(InputError, match="no NumPy array"):
        run("tokens", {"header": f"{{'descr': '<u2', 'fortran_order': True, 'shape': {shape}}}"})


@pytest.mark.parametrize("printed", ["1e999 W", f"{HUGE} W"], ids=len)
def test_a_command_that_prints_infinity_gives_no_reading(run, printed):
    with pytest.raises(WattathlonError, match="which is not a reading"):
        run("command-meter", {"printed": printed})


@pytest.mark.parametrize("number", [HUGE, ENDLESS], ids=len)
def test_an_endless_number_is_no_reading_of_a_live_meter(run, number):
    dcmi = f"Instantaneous power reading: {number} Watts\nPower reading state is: activated\n"
    assert "cut short" in run("ipmitool", {"dcmi": dcmi})[0]
    assert "no reading" in run("ipmitool", {"get": f"P,{number},Watts,ok\n", OPTIONS: {"sensor": "P"}})[0]
    assert "no number" in run("snmp", {"walk": f"1.3.6 {number}", OPTIONS: {"oid": "1.3.6", "unit": "W"}})[0]
    assert run("gcipuinfo", {"ipu": f"id=0\nboard serial number=1\ntotal board power={number} W"}) == {}
    node = {"freshness": "1", "energy": "9 J", "power": f"{number} W"}
    files = {f"cray/pm_counters/{name}": text for name, text in node.items()}
    assert run("sysfs", files | {"class/hwmon/hwmon0/power1_input": number}) == [{}, {}, {"cray": 9}, {}]


@pytest.mark.parametrize("interval", ["\N{SUPERSCRIPT TWO}", HUGE], ids=len)
def test_a_chip_with_a_garbled_interval_is_still_read(run, interval):
    files = {"class/hwmon/hwmon0/power1_input": "5", "class/hwmon/hwmon0/update_interval": interval}
    assert list(run("sysfs", files)[1].values()) == [5]


def test_a_pdu_that_states_absurd_digits_gives_no_reading(run):
    seed = next(one for one in TARGETS["snmp"].seeds() if b"raritan" in one[OPTIONS])
    walk = seed["walk"].replace(b".7.1.1.5 1", b".7.1.1.5 999999")
    assert "no number of decimal digits" in run("snmp", seed | {"walk": walk})[0]


def test_a_chassis_with_one_negative_gauge_is_read(run):
    (seed, *_), power = TARGETS["redfish-service"].seeds(), "/redfish/v1/Chassis/A/Power"
    metrics = {"/redfish/v1/Chassis/A/EnvironmentMetrics": {"PowerWatts": {"Reading": -1}}, power: {}}
    assert run("redfish-service", seed | metrics) == [-1, -1]


def test_a_sensing_interval_of_centuries_is_unknown():
    assert properties({"ReadingType": "Power", "SensingInterval": f"PT{HUGE}S"})[0].refresh_s is None


@pytest.mark.parametrize(
    ("whole", "garbled", "left"),
    [("101.50ms", ".5101.50ms", "apple"), ("1000 mW", ". mW", "apple"), ("900 mW", f"{HUGE} mW", "CPU")],
    ids=["time", "total", "part"],
)
def test_powermetrics_goes_on_after_a_garbled_block_and_counts_none_of_it(run, whole, garbled, left):
    printed = TARGETS["powermetrics"].seeds()[0]["printed"].decode()
    block = printed[: len(printed) // 3]
    one_block = run("powermetrics", {"printed": block})[left]
    spoilt = block.replace(whole, garbled).replace("21.10%", ".%")
    assert run("powermetrics", {"printed": block + spoilt + block})[left] == approx(one_block)


def test_an_endpoints_absurd_counts_are_not_taken(run):
    event = {"timings": {"prompt_ms": int(HUGE), "cache_n": 1e308, "predicted_ms": 2000}}
    reply = run("endpoint", {"head": "HTTP/1.1 200 OK\r\n\r\n", "body": f"data: {json.dumps(event)}\n"})
    assert reply.stated == {"server_decode_s": 2}


@pytest.mark.parametrize("wait", ["1e300", "Wed, 15 Nov 2023 25:9999999999999999999:25 GMT"])
def test_an_endless_wait_is_a_long_one(run, wait):
    assert run("endpoint", {"head": f"HTTP/1.1 503 Busy\r\nRetry-After: {wait}\r\n\r\n"}).retry_after_s == 1e9


def test_a_line_that_only_names_a_jobs_folder_is_not_the_job(run):
    plain = {"squeue": "7|RUNNING|None|far/launch\n"}
    state = run("slurm-job", {"squeue": f"You were last in far/launch\n{plain['squeue']}"})
    assert (state, state.has_ended) == (run("slurm-job", plain), False)


def test_prometheus_is_pulled_whatever_it_says_of_its_clock_and_retention(run):
    seed = TARGETS["prometheus-pull"].seeds()[0]
    said = {"time%28%29": ("data.result.0", int(HUGE)), "runtimeinfo": ("data.storageRetention", f"{ENDLESS}d")}
    reply = run("prometheus-pull", seed | {name: changed(seed[name], *change) for name, change in said.items()})
    assert (len(reply.files), reply.clock_offset_s, reply.retention_s) == (1, None, None)


def test_sacct_is_pulled_under_any_header_that_is_read(run):
    sacct = TARGETS["program-pull"].seeds()[0]["sacct"].decode()
    assert run("program-pull", {"sacct": sacct.replace("JobID|", "jobid|")}).files["sacct.txt"].startswith(b"jobid|")
    assert "no record" in run("program-pull", {"sacct": sacct.replace("1700000000", ENDLESS)}).notes[0]


@pytest.mark.parametrize("garbled", ["17\0", ENDLESS, HUGE], ids=len)
def test_what_slurm_garbles_is_unknown(tmp_path, garbled):
    job = f"NumCPUs={garbled} TimeLimit=00:10:00 RunTime=00:00:{garbled}"
    written(case_of({allocation.BEGUN: f"{garbled} 7", allocation.JOB: job}), tmp_path)
    granted = allocation.read_allocation(tmp_path)
    assert (granted.job, granted.cpus, granted.ends_s) == ("7", None, None)


@pytest.mark.parametrize("said", ["1.5", "[]", "{}", DEEP], ids=len)
def test_a_line_that_only_looks_like_an_event_is_none(said):
    assert tether.event_in(tether.MARK + said) is None


@pytest.mark.parametrize(("escaped", "meant"), [(r"\ud83d\udd0c", "\N{ELECTRIC PLUG}"), (r"a\ud800", "a\ufffd")])
def test_halves_of_a_character_are_joined_or_replaced(tmp_path, escaped, meant):
    assert documents_in(f'title: "{escaped}"', tmp_path) == [{"title": meant}]


def test_yaml_beyond_the_limit_of_nesting_is_rewritten_as_text(tmp_path):
    (tmp_path / "deep.yaml").write_text(text := "a: " + "[" * 60 + "alpha" + "]" * 60)
    seen = []
    assert rewriting.rewritten(tmp_path / "deep.yaml", lambda part, _: seen.append(part) or part.upper())
    assert seen[-1] == text
