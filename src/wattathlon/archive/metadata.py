"""The files that tell an archive's reader what it holds, whose it is and how it was made."""

from pathlib import Path

from wattathlon.study.plan import Plan


def write_metadata(staged: Path, plan: Plan, notes: list[str]) -> None:
    """Describe a derived study folder. `notes` say what was done to make it public."""
    (staged / "README.md").write_text("\n\n".join([f"# {plan.study.title}", *notes]) + "\n", encoding="utf-8")


def lacking(plan: Plan) -> list[str]:
    """Say what the study file should gain before its archive is deposited."""
    return []
