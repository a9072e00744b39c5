"""The findings that open the report: sentences written from the tables."""

from wattathlon.record.format import COMPLETE
from wattathlon.report.answers import cost, joules, outside, trust, winners
from wattathlon.report.answers.evidence import Answer, Evidence, sentence

WINNERS, TRUST = "Who wins where", "Which runs not to trust"


def answers_of(evidence: Evidence) -> dict[str, list[Answer]]:
    """Give them by topic, the best founded first. A topic with nothing to say is left out."""
    if evidence.runs.empty:
        return {}
    if (evidence.runs.status == COMPLETE).any():
        topics = {
            WINNERS: winners.answers(evidence),
            "What the work takes": joules.answers(evidence),
            "Outside the accelerator": outside.answers(evidence),
        }
    else:
        topics = {WINNERS: [Answer(sentence("No run completed, so there is nothing to compare."))]}
    topics |= {"Cost and CO2e": cost.answers(evidence), TRUST: trust.answers(evidence)}
    return {topic: found for topic, found in topics.items() if found}
