"""Any table, as people really save it."""

import gzip
import json
from datetime import UTC, datetime, timedelta

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from helpers import by_name, cli, energy_of, warned, write
from wattathlon.errors import InputError
from wattathlon.readers import read_path
from wattathlon.readers.layout import Layout

START = datetime(2025, 3, 14, 13, 5, 58, tzinfo=UTC)
WATTS = [1000.5, 1200.25, 1400.0, 900.75]
JOULES = 3550.875


def table(folder, text, name="log.csv"):
    return write(folder / name, text.replace(" / ", "\n") + "\n")


def timed(spell, header="time,power_w", by=","):
    return " / ".join([header, *(f"{spell(START + timedelta(seconds=t))}{by}{w}" for t, w in enumerate(WATTS))])


@pytest.mark.parametrize(
    "text",
    [
        "time,power_w / 0,1000.5 / 1,1200.25 / 2,1400 / 3,900.75",
        "Time;Power (W) / 0;1000,5 / 1;1200,25 / 2;1400 / 3;900,75",
        "TIME\tPOWER_W / 0\t1,000.5 / 1\t1,200.25 / 2\t1,400 / 3\t900.75",
        "time;power [W] / 0,0;1.000,5 / 1,0;1.200,25 / 2,0;1 400 / 3,0;900,75",
        '"time","power_w" / "0","1000,5" / "1","1200,25" / "2","1400" / "3","900,75"',
        "\ufeffsep=; / Rack / Made;2025-03-14 /  / t;W / 0;1000.5 / ; / 1;1200.25 / 2;1400 / 3;900.75 / Total;4501.5",
        "time,power / s,kW / 0,1.0005 / 1,1.20025 / 2,1.4 / 3,0.90075",
        "time_ms,power / 0,1.0005 kW / 1000,1200.25 W / 2000,1.4kW / 3000,900.75 W",
        "# made by a script / # time power_mW / 0 1000500 / 1 1200250 / 2 1400000 / 3 900750",
        ",power_w,time,, / 0,900.75,3,, / 1,1400,2,, / 2,1200.25,1,, / 3,1000.5,0,,",
        "time,power_w / 0,1000.5 / 1,1200.25 / time,power_w / 2,1400 / meter reconnected / 3,900.75",
        "time,power_w / 45730.183527,1000.5 / 45731.183527,1200.25 / 45732.183527,1400 / 45733.183527,900.75",
        "time,energy_wh,temperature / 0,1,40 / 1,1.5,41 / 3,1.986354166666667,40",
        "t,metric,value,unit / 0,power,1000.5,W / 0,T,40,C / 1,power,1200.25,W / 2,power,1400,W / 3,power,900.75,W",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    summary = energy_of(table(tmp_path, text))
    assert (summary["energy_j"], summary["duration_s"]) == approx((JOULES, 3))


@pytest.mark.parametrize(
    "spell",
    [
        datetime.isoformat,
        lambda t: t.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        lambda t: (t + timedelta(hours=5.5)).strftime("%Y-%m-%d %H:%M:%S +0530"),
        lambda t: t.strftime("%d.%m.%Y %H:%M:%S"),
        lambda t: t.strftime("%m/%d/%Y %I:%M:%S %p"),
        lambda t: t.strftime("%d-%b-%Y %H:%M:%S"),
        lambda t: t.strftime("%B %d, %Y at %H:%M:%S,000"),
        lambda t: (t + timedelta(hours=1)).strftime("%a %b %d %H:%M:%S CET %Y"),
        lambda t: t.strftime("%a, %d %b %Y %H:%M:%S GMT"),
        lambda t: t.strftime("%Y%m%dT%H%M%SZ"),
        lambda t: int(t.timestamp()),
        lambda t: int(t.timestamp()) * 1000,
        lambda t: int(t.timestamp()) * 10**9,
        lambda t: f"{t.timestamp():.3f}".replace(".", ","),
    ],
)
def test_times_are_read_in_any_usual_spelling(tmp_path, spell):
    recording = read_path(table(tmp_path, timed(spell, "time;power_w", ";")), "UTC")
    assert recording.samples["power"].time_ns.tolist() == [(int(START.timestamp()) + t) * 10**9 for t in range(4)]


def test_a_date_and_a_time_in_two_columns_run_over_midnight(tmp_path):
    text = "Date,Time,kW / 31/12/2024,23:59:59,1 / 01/01/2025,00:00:01,1"
    assert energy_of(table(tmp_path, text))["energy_j"] == approx(2000)
    assert energy_of(table(tmp_path, "Time,kW / 23:59:59,1 / 00:00:01,1"))["energy_j"] == approx(2000)


@pytest.mark.parametrize("kind", ["csv.gz", "utf16", "xlsx", "xlsx.gz", "parquet", "index.parquet"])
def test_every_kind_of_file_gives_the_same(tmp_path, kind):
    frame = pd.DataFrame({"time": pd.date_range(START, periods=4, freq="s"), "Power (kW)": [1.125, 1.25, 1.5, 1.375]})
    path = tmp_path / f"log.{kind}"
    if "xlsx" in kind:
        book = openpyxl.Workbook()
        book.active.append(["Read me: the data is on the next sheet"])
        sheet = book.create_sheet("data")
        for row in [["Rack 4"], [], list(frame), *([t.replace(tzinfo=None), w] for t, w in frame.values)]:
            sheet.append(row)
        book.save(path)
    elif "parquet" in kind:
        (frame.set_index("time").rename_axis(None) if "index" in kind else frame).to_parquet(path)
    else:
        path.write_bytes(
            frame.to_csv(index=False, lineterminator="\r\n").encode("utf-16" if kind == "utf16" else "utf-8")
        )
    if kind.endswith("gz"):
        path.write_bytes(gzip.compress(path.read_bytes()))
    assert energy_of(path)["energy_j"] == approx(4000)
    assert read_path(path, "UTC").start_ns == START.timestamp() * 10**9
    path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(InputError, match=path.name):
        energy_of(path)


@pytest.mark.parametrize(
    ("text", "said", "layout", "joules"),
    [
        ("time,power / 0,240 / 60,240", "unit needed.*--unit", {"unit": "0.01 kW"}, 144000),
        ("time,a,b / 0,1,2 / 1,1,2", "unit needed.*--unit", {"columns": {"x": "B"}, "unit": "W"}, 2),
        ("TIME,POWER_MW / 0,5000 / 1,5000", "unit needed", {"unit": "mW"}, 5),
        ('time,power_w / 0,"1,250" / 1,"1,250"', "line 2.*--decimal", {"decimal": "."}, 1250),
        ("time,power_w / 0,980 / 1,1.020", "line 3.*--decimal", {"decimal": ","}, 1000),
        ("time,power_w / 01/02/2025 10:00,1 / 02/02/2025 10:00,1", "--date-order", {"date_order": "dmy"}, 86400),
        ("time,power_w / 45730.5,1 / 45730.500011574,1", "--time-unit", {"time_unit": "days"}, 1),
        ("time,power_w / 25-073 10h01,1 / 25-073 10h03,1", "--time-format", {"time_format": "%y-%j %Hh%M"}, 120),
        ("Date,power_w / 45730,300 / 45730.5,300", "--time-unit", {"time_unit": "days"}, 12.96e6),
        ("time,power_w / 100050,3 / 100100,3 / 100110,3", "--time-format", {"time_format": "%H%M%S"}, 60),
        ("time,tag,W / 0,a,1 / 1,b,2 / 2,a,1 / 3,b,2", "--device-column", {"device_column": "tag"}, 6),
        ("t,W / 0,1 / 0.1,2 / 1,1 / 1.1,2 / 2,1 / 2.1,2", "--devices", {"devices": 2}, 6),
        (
            "time_a,a_w,time_b,b_w / 0,1,0,1 / 1,1,2,1",
            "--time-column",
            {"time_column": "time_b", "columns": {"b": "b_w"}},
            2,
        ),
        ("power_w,volts / 5,230 / 5,230", "--interval", {"interval_s": 2}, 10),
        ("0,5 / 2,5", "--header", {"header": ["time", "power_w"]}, 10),
        ("time,power_w / 0,1 / 0,2 / 1,1 / 1,2 / 2,1 / 2,2", "--devices", {"devices": 2}, 6),
        ("time,energy_j / 0,9 / 1,5 / 2,6 / 3,4 / 4,5 / 5,3 / 6,4 / 7,3", "--per-row", {"per_row": True}, 30),
    ],
)
def test_f15_what_is_ambiguous_is_refused_with_the_option_that_settles_it(tmp_path, text, said, layout, joules):
    path = table(tmp_path, text)
    with pytest.raises(InputError, match=f"log.csv.*{said}"):
        energy_of(path)
    assert energy_of(path, layout=Layout(**layout))["energy_j"] == approx(joules)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("time,power_w", "no header with rows of values"),
        ("t,power_w / 0,1 / 1,1 / 2,1 / t,power_w / 0.01,2 / 1.01,2 / 2.01,2", "line 6: the time starts over"),
        ("time,power_w / 0,100 / 1,100 / time,power_kw / 2,0.1", "line 4: this is a second header"),
        ("time,gpu_w,temp / 0,300,40 / temp,time,gpu_w / 40,1,300", "line 3: this is a second header"),
        ("time / 0 / 1", "no column holds power"),
        ("time,power_w / 0,100 / 1,1O0 / 2,100", "line 3, column 'power_w': '1O0' is not a number"),
        ("time,power_w / 0,100 / 1,100,5 / 2,100", "line 3: it has 3 cells"),
        ("time,power_w / 0,100 / ,100 / 2,100", "line 3.*is not a time"),
        ("time,power_w / 0,100 V / 1,100 V", "line 2.*no unit of power"),
        ('time,power_w / 0,100 / 1,"100 / 2,100 / 3,100', "line 3: a quote is never closed"),
        ("time,power_w / 2025-02-28 10:00:00,1 / 2025-02-30 10:00:00,1", "line 3.*no date"),
        ("time,power_w / 12:26.9,1 / 12:27.9,1", "line 2.*not a whole time"),
        ("time,power_w / 1.74196E+09,1 / 1.74196E+09,1", "rounded by a spreadsheet"),
        ("time,power_w / 1741957558,1 / 0,1 / 1741957560,1", "line 3.*out of range"),
        ("time,power_w / 2025-03-14 10:00:00Z,1 / 2025-03-14 10:00:01,1", "time zone needed"),
        ("time,gpu,power_w / 0,a,1 / 0,b,1 / 1,,1 / 1,b,1", "line 4.*names no device"),
    ],
)
def test_a_bad_cell_is_named(tmp_path, text, said):
    with pytest.raises(InputError, match=f"log.csv: .*{said}"):
        energy_of(table(tmp_path, text))


@pytest.mark.parametrize(("last", "joules"), [("7,2", 1200), ("7", 1200), ("7,200", 1400), ("7,50", 1325)])
def test_a_torn_last_row_is_not_read_as_a_small_number(tmp_path, last, joules):
    path = write(tmp_path / "log.csv", "t,W\n" + "".join(f"{t},200\n" for t in range(7)) + last)
    assert energy_of(path)["energy_j"] == approx(joules)


@pytest.mark.parametrize(
    ("header", "total_w", "subsystems"),
    [
        ("gpu0_w,gpu1_w,cpu_w", 1300, {"accelerator": 1200, "cpu": 100}),
        ("Node Power (W),GPU Power (W),CPU Power (W)", 1000, {"node": 700, "accelerator": 200, "cpu": 100}),
        ("pdu_w,bmc_w,gpu_w", 1000, {"unattributed": 800, "node": 100, "accelerator": 100}),
        ("total_w,outlet1_w,outlet2_w", 1000, {"unattributed": 1000}),
        ("gpu_total_w,gpu0_w,gpu1_w", 1000, {"accelerator": 1000}),
        ("power_w,power_limit_w,max_power_w", 1000, {"unattributed": 1000}),
        ("feed_a_w,feed_b_w,current_a", 1200, {"unattributed": 1200}),
    ],
)
def test_columns_nest_as_their_names_say(tmp_path, header, total_w, subsystems):
    summary = energy_of(table(tmp_path, f"time,{header} / 0,1000,200,100 / 1,1000,200,100"))
    assert (summary["energy_j"], summary["other"]["subsystems"]) == (approx(total_w), approx(subsystems))


DAY = "2025-03-14"
SLICE = '"DCGM_FI_DEV_POWER_USAGE{{gpu=""0"",GPU_I_ID=""{}"",modelName=""A100""}}"'


@pytest.mark.parametrize(
    ("text", "joules"),
    [
        ("time,pdu_w,pdu_kwh / 0,1000,100.0 / 30,1000,100.0 / 60,1000,100.1", 60000),
        ("time,rank,power_w / 0,0,100 / 0.1,1,200 / 1,0,100 / 1.1,1,200 / 2,0,100 / 2.1,1,200", 600),
        ("time,gpu,power_w / 0,90,300 / 1,91,300 / 2,90,300 / 3,91,300", 900),
        ("time,Interval Energy (Wh) / 0,9 / 60,9 / 120,10 / 180,11", 108000),
        (f"Start,End,Use (kWh) / {DAY} 10:00,{DAY} 10:15,1.2 / {DAY} 10:15,{DAY} 10:30,0.8", 7.2e6),
        ("time,PSU1 Input (W),PSU1 Output (W) / 0,150,140 / 10,150,140", 1500),
        ("time,Active Power (W),Active Power L1 (W),Active Power L2 (W) / 0,300,100,200 / 10,300,100,200", 3000),
        ("time,psys_w,package-0_w,core_w,dram_w / 0,150,90,60,30 / 10,150,90,60,30", 1500),
        ("time,package_j,core_j,dram_j / 0,0,0,0 / 10,900,600,300", 1200),
        ("time,node1,node2,Average / 0,100 W,200 W,150 W / 10,100 W,200 W,150 W", 3000),
        ("time,power_w,img_h,img_w / 0,300,224,224 / 10,300,224,224", 3000),
        (f"Time,{SLICE.format(1)},{SLICE.format(2)} / 0,210 W,210 W / 10,210 W,210 W", 2100),
        ("Date,Time,AM/PM,Power (W) / 03/14/2025,12:30:00,PM,300 / 03/14/2025,01:00:00,PM,300", 540000),
        (f"Date,Time,kW / {DAY}T00:00:00,10:00:00,1 / {DAY}T00:00:00,10:00:01,1", 1000),
        (f",power_w / {DAY} 10:00:00,300 / {DAY} 10:00:10,300", 3000),
        ("time,power_w / 0 days 23:59:59,300 / 1 days 00:00:09,300", 3000),
        ("time,power_w / 0,300 / 1,4294967.295 / 2,300", 600),
        (f"time,power_w / {DAY} 10:00,1 / {DAY} 10:01,1 / Unable to find the device handle for 0000:07:00.0", 60),
        ("hostname, timestamp, index, power.draw / a,0,0,100 / b,0.1,0,200 / a,1,0,100 / b,1.1,0,200", 300),
        ("timestamp, serial, power.draw / 0,[N/A],100 / 0.001,[N/A],200 / 1,[N/A],100 / 1.001,[N/A],200", 300),
    ],
)
def test_a_table_with_a_trap_gives_its_true_energy(tmp_path, text, joules):
    assert energy_of(table(tmp_path, text))["energy_j"] == approx(joules)


def test_a_zone_in_the_header_holds_against_the_option(tmp_path):
    path = table(tmp_path, f"Time (UTC),power_w / {DAY} 13:05:58,1 / {DAY} 13:05:59,1")
    assert read_path(path, "Europe/Berlin").start_ns == START.timestamp() * 10**9


def test_phases_take_their_day_from_a_column(tmp_path):
    phases = read_path(table(tmp_path, f"date,phase,start,duration / {DAY},a,13:05:58,2 min"), "UTC")
    assert (phases.start_ns, phases.end_ns) == (START.timestamp() * 10**9, (START.timestamp() + 120) * 10**9)


@pytest.mark.parametrize("row", ["Datum;Uhrzeit;kW|{day};{time};{kw}", "Heure;Jour;kW|{time};{day};{kw}"])
def test_a_column_of_dates_beside_the_times_counts_whatever_its_name(tmp_path, row):
    header, row = row.split("|")
    rows = [row.format(day=f"{day}.03.2025", time="13:05:58", kw=day) for day in (14, 15, 17)]
    recording = read_path(table(tmp_path, " / ".join([header, *rows])), "UTC", Layout(start="2025-03-17"))
    assert recording.samples["power"].time_ns.tolist() == [(START.timestamp() + 86400 * n) * 10**9 for n in (0, 1, 3)]


@pytest.mark.parametrize("start", ["2026-06-04", "2026-04-06"])
def test_the_first_rows_day_settles_the_order_of_day_and_month(tmp_path, start):
    path = table(tmp_path, "Datum;Uhrzeit;kW / 04.06.2026;00:00:00;1 / 04.06.2026;00:00:01;1")
    assert read_path(path, "UTC", Layout(start=start)).start_ns == pd.Timestamp(start).value


@pytest.mark.parametrize(
    ("header", "columns", "joules"),
    [
        ("links_w,rechts_w,Summe (W)", [[100] * 4, [200] * 4, [300] * 4], 900),
        ("links_w,rechts_w,Halle (kW)", [[100, 150, 110, 100], [200, 260, 200, 200], [0.3, 0.411, 0.31, 0.3]], 1021),
        ("links_j,rechts_j,halle_j", [[0, 100, 300, 400], [50, 100, 150, 200], [7, 157, 407, 557]], 550),
        ("links_w,rechts_w,halle_w", [[100] * 4, [200] * 4, [300] * 4], 1800),
        ("links_w,rechts_w,halle_w", [[100, 150, 110, 100], [200, 260, 200, 200], [400, 510, 410, 400]], 2340),
        ("feed_a_w,feed_b_w,lamp_w", [[902, 1202, 902, 902], [900, 1200, 900, 900], [2] * 4], 6012),
    ],
)
def test_a_column_that_is_the_others_sum_is_not_added_to_them(tmp_path, header, columns, joules):
    rows = [",".join(map(str, row)) for row in zip(range(4), *columns, strict=True)]
    assert energy_of(table(tmp_path, " / ".join([f"time,{header}", *rows])))["energy_j"] == approx(joules)


def test_columns_of_unknown_kinds_are_added_with_a_warning(tmp_path):
    summary = energy_of(table(tmp_path, "time,left_w,right_w / 0,1,2 / 1,1,2"))
    assert (summary["energy_j"], summary["boundary"]) == (approx(3), None)
    assert warned(summary, "left, right", "parent")


def test_power_and_energy_of_one_load_count_once(tmp_path):
    summary = energy_of(table(tmp_path, "time,power_w,total_energy_j / 0,65,0 / 10,65,640"))
    assert [(m["energy_j"], m["counted"]) for m in summary["meters"]] == [(640, True), (650, False)]


def test_a_long_table_has_a_meter_for_each_host_and_device(tmp_path):
    rows = [f"{t},{host},{gpu},{watts}" for t in range(3) for host, gpu, watts in ("a01", "a12", "b04")]
    summary = energy_of(table(tmp_path, " / ".join(["time,host,gpu,power_w", *rows])))
    assert {m["name"]: m["energy_j"] for m in summary["meters"]} == approx({"a/0": 2, "a/1": 4, "b/0": 8})


BERLIN = " / ".join(
    ["time,power_w", *(f"2025-10-26 {t},1000" for t in ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"])]
)


def test_f19_the_end_of_summer_time_needs_the_zone(tmp_path):
    path = table(tmp_path, BERLIN)
    summary = energy_of(path, zone="Europe/Berlin")
    assert (summary["energy_j"], summary["duration_s"]) == approx((9.0e6, 2.5 * 3600))
    assert read_path(path, "Europe/Berlin").start_ns == datetime(2025, 10, 25, 23, 30, tzinfo=UTC).timestamp() * 10**9
    assert "time zone needed" in cli("energy", path, status=2).stderr


def test_f19_the_start_of_summer_time_is_not_bridged_as_a_gap(tmp_path):
    path = table(
        tmp_path, " / ".join(["time,kW", *(f"2025-03-30 {t},1" for t in ("01:00", "01:30", "03:00", "03:30"))])
    )
    assert energy_of(path, zone="Europe/Berlin")["energy_j"] == approx(5.4e6)
    with pytest.raises(InputError, match="time zone needed"):
        energy_of(path)


def test_a_table_of_phases_serves_alone_and_beside_power(tmp_path):
    phases = table(tmp_path, "Phase;Start;End;Samples / train;0,5;3;64 / save;1;2;", "phases.csv")
    assert [(p["name"], p["duration_s"], p["energy_j"]) for p in energy_of(phases=phases)["phases"]] == [
        ("train", 1.5, None),
        ("save", 1, None),
    ]
    power = table(tmp_path, "time;mw / 0;100000 / 4;100000")
    options = ["--phases", phases, "--column", "wall=mw", "--unit", "wall=mW", "--clock-offset", 0, "--json"]
    summary = json.loads(cli("energy", power, *options).stdout)
    train = by_name(summary["phases"])["train"]
    assert (summary["meters"][0]["name"], train["energy_j"], train["work"]) == ("wall", approx(150), {"samples": 64})
    with pytest.raises(InputError, match="serial date"):
        energy_of(phases=table(tmp_path, "phase,start,end / a,45730.4166667,45730.5486111"))
    with pytest.raises(InputError, match=r"line 2.*before it starts"):
        energy_of(phases=table(tmp_path, "phase,start,end / a,2,1"))


NVIDIA = [(f"2025/03/14 10:00:0{t}.00{n}", f"{w}.00 W") for t in range(5) for n, w in enumerate((100, 300))]


@pytest.mark.parametrize("lost", [None, 4])
def test_nvidia_smi_devices_that_take_turns_are_told_apart(tmp_path, lost):
    rows = [f"{watts}, {stamp}" for number, (stamp, watts) in enumerate(NVIDIA) if number != lost]
    summary = energy_of(table(tmp_path, " / ".join(["power.draw [W], timestamp", *rows])))
    assert summary["format"] == "nvidia-smi"
    assert {m["name"]: m["mean_w"] for m in summary["meters"]} == approx({"gpu0": 100, "gpu1": 300})
    assert warned(summary, "2 devices take turns")


def test_f16_nvidia_smi_counts_the_instant_reading_and_keeps_conditions(tmp_path):
    header = "timestamp, index, power.draw, power.draw.instant, temperature.gpu, clocks_event_reasons.active"
    rows = [
        f"2025/03/14 10:00:0{t}.000, 3, {mean}, {now}, 6{t}, 0x4"
        for t, mean, now in [(0, 100, 500), (1, 300, "[N/A]"), (2, 400, 500)]
    ]
    summary = energy_of(table(tmp_path, " / ".join([header, *rows])))
    assert [(m["name"], m["energy_j"], m["counted"]) for m in summary["meters"]] == [
        ("gpu3", 1000, True),
        ("gpu3.draw", 550, False),
    ]
    assert {c["name"]: c["most"] for c in summary["conditions"]} == {"gpu3.temperature": 62, "gpu3.throttling": 4}


def test_a_log_with_no_times_gives_watts_and_no_joules(tmp_path):
    path = table(tmp_path, "power.draw [W] / 100 W / 300 W")
    summary = energy_of(path)
    assert (summary["energy_j"], summary["meters"][0]["mean_w"]) == (None, 200)
    assert warned(summary, "--interval")
    assert energy_of(path, layout=Layout(interval_s=5))["energy_j"] == approx(1000)


@settings(max_examples=60)
@given(
    st.lists(st.integers(1, 10**7), min_size=2, max_size=8),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
    st.sampled_from(["", "Export\n\n", "\ufeff"]),
    st.booleans(),
)
def test_any_readings_survive_any_dialect(tmp_path_factory, centiwatts, dialect, title, grouped):
    separator, mark = dialect
    marks = str.maketrans(".,", ".," if mark == "." else ",.")
    cells = [format(value / 100, ",.2f" if grouped else ".2f").translate(marks) for value in centiwatts]
    rows = [f'{time}{separator}"{cell}"\n' for time, cell in enumerate(cells)]
    path = write(tmp_path_factory.mktemp("table") / "log.csv", "".join([title, f"time{separator}power_w\n", *rows]))
    assert read_path(path).samples["power"].reading.tolist() == [value / 100 for value in centiwatts]
