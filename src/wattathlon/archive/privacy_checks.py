"""The checks of a cleaned study: that nothing private is left, and that its results are still the same."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from wattathlon.archive.clean_copy import files_of
from wattathlon.archive.planning import sealed_plan
from wattathlon.archive.rewriting import texts_in
from wattathlon.archive.substitution import Substitution
from wattathlon.attribution.attribute import attribute_traces
from wattathlon.attribution.entry import Entry
from wattathlon.dataset.consolidate import consolidate_recording, distinct_recordings
from wattathlon.dataset.telemetry import Shelf
from wattathlon.errors import InputError, WattathlonError
from wattathlon.pipeline.request import RAW
from wattathlon.record.format import COMPLETE, FAILED
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import Plan
from wattathlon.study.progress import Progress, progress_of

REMEDY = (
    "No archive was written. Look for a pattern, a key or a column in the platform file that has only a part of a "
    "private name or differs from another only in one, and write it out or rename it."
)


def refuse_leftovers(study: Path, private: Substitution) -> None:
    """This reads each file as plain text, so it also sees what the rewriting of its structure has passed over."""
    for path in files_of(study):
        name = path.relative_to(study).as_posix()
        for text in [name, *texts_in(path)]:
            if left := private.first_in(text):
                cause = f"a {left.kind} is still in it, where it cannot be replaced."
                raise WattathlonError(f"{name}: {cause} No archive was written. Take it out of a copy of the study.")


def refuse_other_results(staged: Path, cleaned: Path) -> None:
    states, entries = _results(staged)
    try:
        cleaned_states, cleaned_entries = _results(cleaned)
    except InputError as error:
        cause = str(error).replace(f"{cleaned.resolve()}/", "")
        raise WattathlonError(f"With its private texts replaced, the study cannot be read: {cause} {REMEDY}") from None
    # A pending run may turn out to be done: a reader of an earlier archive ran its command with the secret replaced.
    has_lost = any(cleaned_states.runs[state] < states.runs[state] for state in (COMPLETE, FAILED))
    if has_lost or _sizes(states) != _sizes(cleaned_states) or len(entries) != len(cleaned_entries):
        cause = f"its runs would be {cleaned_states.runs} in place of {states.runs}, or be other ones."
        remedy = f"{REMEDY} Runs whose parameters differ only in a secret or a name need one more parameter."
        raise WattathlonError(f"With the study's private texts replaced, {cause} {remedy}")
    for entry, other in zip(entries, cleaned_entries, strict=True):
        (labels, joules), (other_labels, other_joules) = _joules(entry), _joules(other)
        if labels != other_labels or not np.allclose(joules, other_joules, rtol=1e-9, atol=1e-9, equal_nan=True):
            raise WattathlonError(f"{entry.recording.id}: replacing private texts would change its energies. {REMEDY}")


def refuse_other_totals(entries: list[Entry], plan: Plan, raw: Path) -> None:
    """`entries` are those from before the telemetry was cut."""
    with tempfile.TemporaryDirectory(prefix="wattathlon-") as scratch:
        cut = entries_of(plan, raw, Path(scratch))
    for entry, other in zip(entries, cut, strict=True):
        totals = [[part.joules for part in (a.total, *a.subsystems.values())] for a in (entry.account, other.account)]
        if len(totals[0]) != len(totals[1]) or not np.allclose(totals[0], totals[1], 1e-9, 1e-9, equal_nan=True):
            cause = "its energies depend on site readings of a wait, or of a meter in no total, which an archive omits."
            remedy = "Describe its meters with `max_gap_s`, `max_w` and `refresh_s`, so that those are not inferred."
            raise WattathlonError(f"{entry.recording.id}: {cause} No archive was written. {remedy}")


def entries_of(plan: Plan, raw: Path, scratch: Path) -> list[Entry]:
    folders = distinct_recordings(raw)
    shelf = Shelf(folders, scratch)
    return attribute_traces([consolidate_recording(plan, one, scratch, shelf) for one in folders])


def _results(study: Path) -> tuple[Progress, list[Entry]]:
    plan, raw = sealed_plan(study), study / RAW
    progress = progress_of(plan.jobs, Ledger(raw))
    with tempfile.TemporaryDirectory(prefix="wattathlon-") as scratch:
        entries = entries_of(plan, raw, Path(scratch))
    return progress, sorted(entries, key=lambda one: (one.row.start_ns, np.nansum(_joules(one)[1])))


def _sizes(progress: Progress) -> list[int]:
    """An alias may sort otherwise than its name, so the jobs' order says nothing."""
    return [sum(progress.runs.values()), *sorted(sum(job[state] for state in progress.runs) for job in progress.jobs)]


def _joules(entry: Entry) -> tuple[list[Any], list[float]]:
    account = entry.account
    parts = [account.total, *account.subsystems.values(), *account.meters.values()]
    labels = [entry.row.start_ns, account.tree.boundary(), [part.basis for part in parts]]
    return labels, [joules for part in parts for joules in part.joules.tolist()]
