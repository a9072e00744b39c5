"""Which runs are not to be trusted?"""

import pandas as pd

from wattathlon.attribution.verdict import CHECKS, CLOCKS, DOUBTFUL, SOUND, UNUSABLE
from wattathlon.record.format import COMPLETE, OUT_OF_MEMORY, UNSUPPORTED
from wattathlon.report.answers.evidence import Answer, Evidence, sentence
from wattathlon.report.wording import count, listed

ADVICE = {UNUSABLE: "Do not use {}", DOUBTFUL: "Treat {} with care"}
LINK = '<a href="#runs" data-column="{}" data-choice="{}">{}</a>'


def answers(evidence: Evidence) -> list[Answer]:
    runs, findings = evidence.runs, evidence.frame("findings")
    complete = runs[runs.status == COMPLETE]
    serious = findings[findings.serious.astype(bool)]
    found = []
    for grade, advice in ADVICE.items():
        if len(own := complete[complete.grade == grade]):
            checks = serious[serious.run.isin(own.run)].groupby("check").run.nunique()
            most_first = checks.sort_values(ascending=False, kind="stable")
            why = listed((f"{CHECKS[str(name)]} ({count(n, 'run')})" for name, n in most_first.items()), between="; ")
            link = sentence(LINK, "Verdict", grade, count(len(own), f"{grade} run"))
            cause = why if grade == DOUBTFUL else "a meter covers too little of each"
            found.append(Answer(sentence("{}: {}. Where: {}.", sentence(advice, link), cause, _places(own))))
    for status, own in runs[runs.status != COMPLETE].groupby("status"):
        words = str(status).replace("_", " ")
        is_result = status in (OUT_OF_MEMORY, UNSUPPORTED)
        text = "{} of {} ended as {}, " + ("which is a result." if is_result else "so no mean has them.")
        text += ' <a href="#problems">The reasons</a>.'
        found.append(
            Answer(sentence(text, sentence(LINK, "Status", words, count(len(own), "run")), _places(own), words))
        )
    unchecked = complete.run.isin(findings.run[findings.check == CLOCKS])
    if unchecked.any():
        text = "Clocks were not checked for {} of {}, so joules may lie in the wrong phase. See that power steps where "
        text += "phases do, and give <code>clock_offset_s</code>."
        found.append(Answer(sentence(text, count(unchecked.sum(), "run"), _places(complete[unchecked]))))
    return found + _the_rest(complete, unchecked)


def _the_rest(complete: pd.DataFrame, unchecked: "pd.Series[bool]") -> list[Answer]:
    is_sound = complete.grade == SOUND
    sound, ungraded = is_sound.sum(), (complete.grade == "").sum()
    checks = "every check that was made" if (is_sound & unchecked).any() else "every check"
    texts = {
        f"{sound:,} of {count(len(complete), 'complete run')} passed {checks}.": sound,
        f"No check is possible for {count(ungraded, 'run')} from a table of results.": ungraded,
    }
    return [Answer(sentence("{}", text)) for text, holds in texts.items() if holds]


def _places(runs: pd.DataFrame) -> str:
    sizes = runs.groupby(["benchmark", "platform"]).size().sort_values(ascending=False, kind="stable")
    return listed(f"{benchmark} on {platform}" for benchmark, platform in sizes.index)
