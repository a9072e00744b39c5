"""The files that tell an archive's reader what it holds, whose it is and how it was made."""

import json
from pathlib import Path
from typing import Any

from wattathlon.archive.describing import citation, crate, methods, parts
from wattathlon.archive.describing.contents import Contents
from wattathlon.archive.describing.dictionary import write_dictionary
from wattathlon.archive.describing.readme import readme
from wattathlon.archive.describing.wording import listed, markdown
from wattathlon.study.plan import Plan
from wattathlon.study.publication import spdx_id
from wattathlon.study.spec import Platform


def write_metadata(staged: Path, plan: Plan, notes: list[str]) -> None:
    """Describe a derived study folder. `notes` say what was done to make it public."""
    contents = Contents.of(staged, plan)
    summary, paragraphs = methods.summary(contents), methods.paragraphs(contents)
    write_dictionary(staged)
    _write(staged / parts.METHODS, "\n\n".join(["# Methods", *map(markdown, paragraphs)]) + "\n")
    citation.write_cff(contents, summary, staged / parts.CITATION)
    _write_json(staged / parts.ZENODO, citation.zenodo(contents, summary, paragraphs))
    _write(staged / parts.README, readme(contents, summary, notes))
    _write_json(staged / crate.NAME, crate.Crate(contents).document(summary))


def lacking(plan: Plan) -> list[str]:
    """Say what the study's files should gain before its archive is deposited."""
    study, said = plan.study, []
    if "title" not in study.model_fields_set:
        said.append(f"The study has no title, so it is cited as {study.title!r}. Add `title`.")
    if not study.authors:
        said.append("The study names no authors, and Zenodo needs one. Add `authors: [{family: ..., given: ...}]`.")
    if not study.licence:
        cause = "The study states no licence, so others may not reuse its data, and a repository may apply its default."
        said.append(f"{cause} Add `licence`, such as `licence: CC-BY-4.0`.")
    for credit in plan.credits():
        names = listed(credit.platforms)
        if not credit.licence:
            said.append(f"The data of {names} has a credit and no licence. Add `licence` to its platform file.")
        elif credit.note and study.licence and study.licence != spdx_id(credit.licence):
            cause = f"The data of {names} is under {credit.licence}, which also binds what is derived from it."
            said.append(f"{cause} The archive says so, but check that `licence: {study.licence}` is what you mean.")
    imported = [name for name, one in plan.platforms.items() if one.logs and not _is_made_up(one)]
    if uncredited := [name for name in imported if not plan.credits_of(name)]:
        cause = f"The logs of {listed(uncredited)} have no credit, so they are published as the study's own."
        said.append(f"{cause} If they are someone else's, add `credit` and `licence` to the platform file.")
    return said


def _is_made_up(platform: Platform) -> bool:
    return bool(platform.simulation) or any(meter.basis == "simulated" for meter in platform.meters.values())


def _write(path: Path, text: str) -> None:
    path.write_bytes(text.encode(errors="backslashreplace"))


def _write_json(path: Path, content: dict[str, Any]) -> None:
    _write(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")
