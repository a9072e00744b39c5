"""How far a run's joules can be trusted, in plain words."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from wattathlon.attribution.checks import Finding
from wattathlon.attribution.level import Level

SOUND, DOUBTFUL, UNUSABLE = GRADES = ("sound", "doubtful", "unusable")
USABLE_COVERAGE = 0.9
CLOCKS = "clocks"
"""The one check that only the user can make. It lowers no grade."""
CHECKS = {
    "unfinished": "it did not finish",
    "coverage": "readings are missing",
    "short_phase": "a phase is too short for its meter",
    "throttling": "a device throttled",
    "other_load": "other work ran on the host",
    "meters_disagree": "two meters on one load disagree",
    "children_above_parent": "meters read more than the one around them",
    "not_steady": "the power was not steady",
    "host_bound": "the host held the device back",
    "failed_requests": "requests failed",
    "unstable_repeats": "its repeats disagree",
    "work": "its work is not counted where its energy is",
}

Verdict = dict[str, Any]


def verdict_of(findings: Iterable[Finding], coverage: float, level: Level) -> Verdict:
    distinct = list(dict.fromkeys(findings))
    failed = {finding.check for finding in distinct if finding.serious}
    grade = UNUSABLE if coverage < USABLE_COVERAGE else DOUBTFUL if failed else SOUND
    reasons = [words for check, words in CHECKS.items() if check in failed]
    if grade == UNUSABLE:
        reasons = [f"a meter covers only {coverage:.1%} of it"]
    is_unchecked = any(finding.check == CLOCKS for finding in distinct)
    passed = "no check failed, but its clocks were not checked" if is_unchecked else "it passed every check"
    return {
        "grade": grade,
        "summary": f"{grade.capitalize()}: {'; '.join(reasons) or passed}.",
        "findings": [asdict(finding) for finding in distinct],
        "coverage": coverage,
        "level": level.number,
        "held_back_by": level.held_back_by,
    }


def amended(verdict: Verdict, findings: Iterable[Finding]) -> Verdict:
    known = [Finding(**finding) for finding in verdict["findings"]]
    return verdict_of([*known, *findings], verdict["coverage"], Level(verdict["level"], verdict["held_back_by"]))


def worst_of(verdicts: list[Verdict]) -> Verdict:
    """Judge a sum of several runs."""
    lowest = min(verdicts, key=lambda verdict: verdict["level"])
    findings = [Finding(**finding) for verdict in verdicts for finding in verdict["findings"]]
    return amended({**lowest, "findings": [], "coverage": min(verdict["coverage"] for verdict in verdicts)}, findings)


def describe_level(number: int, held_back_by: Iterable[str]) -> str:
    reasons = "; ".join(held_back_by)
    claim = f"EE HPC WG level {number}" if number else "No EE HPC WG level"
    return f"{claim}. For level {number + 1}: {reasons}." if reasons else f"{claim}."
