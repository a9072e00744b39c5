"""What a trace says about itself: what each variable means, and its unit in UDUNITS."""

import re
from typing import Any

from wattathlon.dataset.netcdf import TIME, TRUE_OR_FALSE, time_coverage
from wattathlon.readers.recording import NO_CLOCK, OWN_CLOCK, WALL_CLOCK, Integers, Recording
from wattathlon.record.meter import Meter
from wattathlon.record.units import split_unit
from wattathlon.study.publication import Publication

MEANINGS = {
    "meter_name": "name of the meter",
    "meter_group": "the load that it reads; of one group, one meter is counted and the others check it",
    "meter_source": "the interface, log or site telemetry that its readings came from",
    "meter_sensor": "the sensor, as its source names it",
    "meter_quantity": "power (a gauge), energy (a counter), window_power, window_energy, cpu_time, or a condition",
    "meter_unit": "unit of its readings, as its source has it",
    "meter_subsystem": "what it powers",
    "meter_encloses": "what its reading includes, in words",
    "meter_parent": "the group whose reading includes this one's; empty for a root",
    "meter_host": "the host that it meters",
    "meter_current": "AC or DC",
    "meter_basis": "origin of its readings: measured, declared, modelled or simulated",
    "meter_counted": "whether it may enter a total",
    "meter_shared": "whether other work may draw from it",
    "meter_refresh_s": "time between new values",
    "meter_window_s": "time that a reading is a mean over",
    "meter_accuracy": "gain error at 95%, where it is stated",
    "meter_period_s": "time between reads that was asked for",
    "meter_max_gap_s": "longest gap that is bridged, where it is stated",
    "meter_wrap": "reading at which a counter starts again, in its reading_units",
    "meter_max_w": "most that the load can draw",
    "meter_cpus": "logical CPUs, for the CPU model",
    "meter_idle_w_per_cpu": "power of an idle logical CPU, for the CPU model",
    "meter_busy_w_per_cpu": "power of a busy logical CPU, for the CPU model",
    "meter_coarse": "whether a counter's steps are so large that it stands still under load",
    "meter_can_be_off": "whether 0 W throughout is a reading",
    "meter_volts": "voltage, for a meter that reads amperes",
    "meter_power_factor": "power factor, for a meter that reads amperes or volt-amperes",
    "meter_clock_offset_s": "how far its clock was ahead of the workload's; its times are corrected by this",
    "meter_clock_uncertainty_s": "how far its corrected clock may be out, at 95%",
    "phase_name": "name of the phase that this is an instance of",
    "phase_start": "when the instance began",
    "phase_end": "when the instance ended",
    "phase_work": "JSON: the work done in it, such as tokens or samples",
    "phase_complete": "whether it finished",
    "phase_stream": "the process and thread that marked it",
    "phase_rank": "the rank that marked it",
    "phase_overlay": "whether it went on beside the work, and so takes none of its time",
    "phase_waiting": "whether the job was waiting its turn, so that what was drawn is in no total",
    "attempt_run": "JSON: the run's id, benchmark, workload, parameters, seed and repeat",
    "attempt_start": "when the attempt began",
    "attempt_end": "when it ended, or was cut short",
    "attempt_status": "complete, failed, out_of_memory, unsupported or incomplete",
    "attempt_reason": "why it is not complete",
    "attempt_results": "JSON: what the workload returned",
    "attempt_other_cpus": "mean number of CPUs that other processes kept busy meanwhile",
}
_CLOCKS = {
    OWN_CLOCK: " Its durations are true, but its dates are not: the log's clock has an unknown origin.",
    NO_CLOCK: " Its times only give the order of the samples: the log has no clock.",
}
_ENDINGS = {"_s": "s", "_w": "W", "_w_per_cpu": "W", "_volts": "V"}
_SPELLINGS = {"B": "byte", "MiB": "1048576 byte", "%": "percent", "bits": "1"}


def described(recording: Recording, times_ns: list[Integers]) -> dict[str, str]:
    """Give the global attributes that follow from the recording alone."""
    spans_ns = [(recording.start_ns, recording.end_ns), *((one.min(), one.max()) for one in times_ns if one.size)]
    summary = "Each meter's readings at its own sample times, with the phases and attempts of one recording."
    return {
        "featureType": "timeSeries",
        "title": f"Power of {recording.platform} in the recording {recording.id}",
        "summary": summary + _CLOCKS.get(recording.clock, ""),
        "keywords": ", ".join(Publication().all_keywords),
        "id": recording.id,
        "history": f"Consolidated from the recording {recording.id}",
        "processing_level": "Readings as they came, and the power that follows from them",
        **(time_coverage(spans_ns) if recording.clock == WALL_CLOCK else {}),
    }


def attributes(variable: str, stored: str) -> dict[str, Any]:
    found: dict[str, Any] = {"long_name": MEANINGS.get(variable, variable.replace("_", " "))}
    if stored in ("int", "float") and variable != "meter_wrap":
        found["units"] = next((unit for ending, unit in _ENDINGS.items() if variable.endswith(ending)), "1")
    return found | (TIME if stored == "time" else TRUE_OR_FALSE if stored == "bool" else {})


def reading_units(meter: Meter) -> str:
    """Spell a meter's unit for UDUNITS, where `B` is no byte and `VA` is unknown."""
    try:
        factor, unit = split_unit(meter.unit)
    except ValueError:
        return _SPELLINGS.get(meter.unit, meter.unit)
    unit = re.sub("(?<=W)(?=h)|(?<=V)(?=A)", " ", unit)
    return unit if factor == 1 else f"{factor:.15g} {unit}"
