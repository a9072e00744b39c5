"""NetCDF files that others can use: conventions, units, times and versions."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import product

import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import ROOT, gauge, ns, recording_of
from servers import program
from stand_ins import published
from stand_ins.published import DAY_S, ODD_NS, TITLE
from wattathlon.dataset import trace_variables
from wattathlon.dataset.netcdf import STUDY, refuse_newer, write_netcdf
from wattathlon.dataset.trace import make_trace, read_recording, read_series, write_trace
from wattathlon.errors import InputError
from wattathlon.readers.recording import NO_CLOCK, OWN_CLOCK, Interval, Recording, Samples
from wattathlon.record.meter import CONDITIONS
from wattathlon.record.units import UNITS
from wattathlon.study.spec import Platform

STUDY_NC, TRACE = "results/study.nc", "results/traces/gpu-2.nc"
CF, ACDD = "cf:1.11", "acdd:1.3"
UNKNOWABLE = {"standard_name", "units"}
"""CF has no standard name for electrical power or energy. Flags, and a reading, have no one unit."""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return published.derived(tmp_path_factory)[0]


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return published.derived(tmp_path_factory)[1]


def written(path, recording, plan=None):
    write_trace(make_trace(recording, Platform()), path, plan)
    return xr.load_dataset(path)


def every_unit(path):
    """Write a file with a variable in each unit that a meter may read in."""
    units = [*UNITS, *CONDITIONS.values(), "MiB", "0.01 kW", "1e-6 J", "0.1 kVA"]
    spelled = [trace_variables.reading_units(gauge(unit=unit)) for unit in units]
    variables = {f"v{n}": ("x", [1.0], {"long_name": unit, "units": unit}) for n, unit in enumerate(spelled)}
    xr.Dataset(variables, attrs={"Conventions": "CF-1.11", "title": "Units", "history": "None"}).to_netcdf(path)
    return path


def checked(path, report, *suites):
    """Return the checker's messages by suite and priority, and the names of its checks that crashed."""
    command = [program("compliance-checker"), *(f"--test={suite}" for suite in suites), "-f", "json_new", "-o", report]
    done = subprocess.run([*command, path], capture_output=True, text=True, timeout=300)
    (found,) = json.loads(report.read_text()).values()
    assert all(found[suite]["scored_points"] for suite in suites)
    said = {
        (suite, priority): {message for check in found[suite][f"{priority}_priorities"] for message in check["msgs"]}
        for suite, priority in product(suites, ("high", "medium"))
    }
    return said, set(re.findall(r"\.(check_\w+): ", done.stderr))


def test_a_cf_checker_accepts_the_dataset(folder, tmp_path):
    said, crashed = checked(folder / STUDY_NC, tmp_path / "report", CF, ACDD)
    assert said[CF, "high"] | said[CF, "medium"] | crashed == set()
    assert said[ACDD, "high"] <= UNKNOWABLE


def test_a_cf_checker_finds_no_error_in_a_trace(folder, tmp_path):
    said, crashed = checked(folder / TRACE, tmp_path / "report", CF, ACDD)
    assert said[CF, "high"] == set()
    assert said[ACDD, "high"] <= UNKNOWABLE
    # The checker knows no ragged time series, and this check of its release 6.1.0 raises on every ragged array.
    assert all("detected as a point" in message for message in said[CF, "medium"])
    assert crashed <= {"check_domain_variables"}


def test_udunits_knows_every_unit_that_a_meter_may_read_in(tmp_path):
    said, crashed = checked(every_unit(tmp_path / "units.nc"), tmp_path / "report", CF)
    assert said[CF, "high"] | crashed == set()


def test_ncdump_reads_every_file_with_its_exact_times(folder):
    dumps = {
        path.name: subprocess.run([program("ncdump"), path], capture_output=True, check=True, encoding="utf-8").stdout
        for path in folder.rglob("*.nc")
    }
    assert len(dumps) == 6
    assert str(ns(DAY_S) + ODD_NS) in dumps["study.nc"]
    assert str(ns(DAY_S + 0.5) + ODD_NS) in dumps["gpu-2.nc"]


@pytest.mark.parametrize(
    ("name", "unitless"), [(STUDY_NC, {"param_size"}), (TRACE, {"reading", "meter_wrap", "row_size"})]
)
def test_every_variable_has_a_meaning_and_every_quantity_a_unit(folder, name, unitless):
    with xr.open_dataset(folder / name, decode_times=False, decode_timedelta=False) as dataset:
        variables = dataset.variables
        assert [key for key, one in variables.items() if one.attrs["long_name"] == key.replace("_", " ")] == []
        numbers = {key: one for key, one in variables.items() if one.dtype.kind in "if"}
        assert {key for key, one in numbers.items() if not {"units", "flag_values"} & one.attrs.keys()} == unitless


def test_a_unit_is_spelled_as_udunits_means_it():
    spelled = [trace_variables.reading_units(gauge(unit=unit)) for unit in ("B", "kWh", "0.01 kVA", "mW", "%")]
    assert spelled == ["byte", "kW h", "0.01 kV A", "mW", "percent"]


@settings(max_examples=5)
@given(st.lists(st.integers(0, 10**15), min_size=2, max_size=5, unique=True).map(sorted))
def test_a_traces_times_survive_plain_xarray_to_the_nanosecond(tmp_path_factory, offsets_ns):
    place, times_ns = tmp_path_factory.mktemp("times"), ns(0) + ODD_NS + np.array(offsets_ns)
    edges_ns = int(times_ns[0]), int(times_ns[-1])
    recording = Recording("test", *edges_ns, intervals=[Interval("p", *edges_ns)])
    recording.add(gauge(), Samples(times_ns, np.ones(times_ns.size)))
    written(place / "first.nc", recording).to_netcdf(place / "again.nc")
    for path in place.iterdir():
        trace = xr.load_dataset(path)
        assert trace.time.values.tolist() == read_series(path, 0).time_ns.tolist() == times_ns.tolist()
        assert (trace.phase_start.item(), trace.phase_end.item()) == edges_ns
        assert np.datetime64(trace.time_coverage_end[:-1]) == trace.time.values[-1]


def test_starts_survive_plain_xarray_beside_a_row_that_has_none(folder, tmp_path):
    xr.load_dataset(folder / STUDY_NC).to_netcdf(tmp_path / "again.nc")
    for path in (folder / STUDY_NC, tmp_path / "again.nc"):
        study = xr.load_dataset(path)
        assert study.start.sel(run="gpu-2/1").item() == ns(DAY_S + 10) + ODD_NS
        assert np.isnat(study.start.values).tolist() == (study.platform == "theirs").values.tolist()
        assert xr.load_dataset(path, decode_times=False).start.dtype == np.int64
        with netCDF4.Dataset(path) as raw:
            assert raw["start"][:].mask.tolist() == np.isnat(study.start.values).tolist()


def test_the_dataset_says_whose_it_is_and_what_it_covers(folder):
    study = xr.load_dataset(folder / STUDY_NC)
    expected = {
        "Conventions": "CF-1.11, ACDD-1.3",
        "title": TITLE,
        "creator_name": "Given no; Whole Name; Example Laboratory",
        "creator_url": "https://orcid.org/0000-0002-1825-0097",
        "institution": "Example University; Example Laboratory",
        "license": "CC-BY-4.0; rows of theirs: CC-BY-SA-4.0",
        "acknowledgement": "theirs, Their *lab*",
        "product_version": "1.10",
        "references": "https://doi.org/10.1234/paper",
        "time_coverage_start": "2023-11-14T22:13:20.123456789Z",
        "time_coverage_end": "2024-12-18T22:14:15.000000000Z",
        "time_coverage_duration": f"PT{400 * DAY_S + 54}.876543211S",
    }
    assert {name: study.attrs[name] for name in expected} == expected
    assert study.energy.coverage_content_type == "modelResult"
    assert "date_issued" not in study.attrs


def test_labels_read_back_as_the_strings_that_they_were(tmp_path):
    labels = ["décodage 漢字", "a", " spaced "]
    write_netcdf(xr.Dataset({"energy": ("phase", [1, 2, 3])}, {"phase": labels}), tmp_path / "study.nc", STUDY, 1)
    assert [xr.load_dataset(tmp_path / "study.nc").energy.sel(phase=label).item() for label in labels] == [1, 2, 3]


def test_devices_are_counted_where_an_attempt_states_them(folder):
    study = xr.load_dataset(folder / STUDY_NC)
    known = ((study.recording == "gpu-2") & (study.status == "complete")).values
    for name, count in (("devices_used", 2), ("devices_allocated", 4)):
        np.testing.assert_array_equal(study.coords[name], np.where(known, count, np.nan))


def test_a_trace_has_its_own_datas_licence_and_is_a_measurement_only_if_it_was_measured(plan, tmp_path):
    ours = written(tmp_path / "ours.nc", recording_of({gauge(): [1, 2]}, platform="gpu"), plan)
    theirs = written(tmp_path / "theirs.nc", recording_of({gauge(basis="simulated"): [1, 2]}, platform="theirs"), plan)
    assert (ours.license, ours.project, ours.power.coverage_content_type) == ("CC-BY-4.0", TITLE, "physicalMeasurement")
    assert (theirs.license, theirs.power.coverage_content_type) == ("CC-BY-SA-4.0", "modelResult")
    assert "acknowledgement" not in ours.attrs
    assert "Their *lab*" in theirs.acknowledgement


@pytest.mark.parametrize("clock", [OWN_CLOCK, NO_CLOCK])
def test_a_log_with_no_dates_claims_none_and_no_author(tmp_path, clock):
    trace = written(tmp_path / "trace.nc", replace(recording_of({gauge(): [1, 2]}), clock=clock))
    assert not {"time_coverage_start", "creator_name", "license"} & trace.attrs.keys()
    assert "clock" in trace.summary


@pytest.mark.parametrize(("name", "version"), [(STUDY_NC, 2), (TRACE, 3)])
def test_a_newer_format_names_the_release_that_reads_it(folder, tmp_path, name, version):
    path = shutil.copy(folder / name, tmp_path / "file.nc")
    refuse_newer(path)
    with netCDF4.Dataset(path, "a") as dataset:
        dataset.setncatts({"format_version": version, "source": "Wattathlon 7.0"})
    for read in [refuse_newer, *[read_recording] * (name == TRACE)]:
        with pytest.raises(InputError, match=rf"file.nc: .*version {version}.*Install Wattathlon 7.0 or later"):
            read(path)


def test_an_old_trace_is_accepted_and_other_files_are_named(tmp_path):
    refuse_newer(ROOT / "tests" / "formats" / "trace-1.nc")
    (tmp_path / "cut.nc").write_bytes(b"\x89HDF")
    for path, cause in ((tmp_path / "cut.nc", "not a readable"), (every_unit(tmp_path / "other.nc"), "neither")):
        with pytest.raises(InputError, match=f"{path.name}: .*{cause}"):
            refuse_newer(path)
