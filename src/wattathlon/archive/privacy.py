"""Making a staged study fit to publish."""

from pathlib import Path

from wattathlon.errors import WattathlonError
from wattathlon.study.plan import Plan


def make_public(staged: Path, plan: Plan, anonymise: bool, hide: list[str]) -> list[str]:
    """Rewrite config/ and results/raw of a staged study. Return sentences on what was done."""
    if anonymise or hide:
        raise WattathlonError("An archive cannot be anonymised yet.")
    return []
