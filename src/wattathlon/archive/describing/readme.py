"""The page that an archive's reader opens first."""

from pathlib import Path

from jinja2 import Environment, StrictUndefined

import wattathlon
from wattathlon.archive.describing.contents import Contents
from wattathlon.archive.describing.parts import PARTS, README
from wattathlon.archive.describing.wording import markdown, unescaped
from wattathlon.archive.layout import MANIFEST, SUMS
from wattathlon.files import read_text
from wattathlon.study.publication import doi_url, licence_url

CHANGES = "What was changed for publication"


def readme(contents: Contents, summary: str, notes: list[str]) -> str:
    study, runs = contents.plan.study, contents.counted
    pages = Environment(undefined=StrictUndefined, finalize=markdown, trim_blocks=True, keep_trailing_newline=True)
    template = pages.from_string(Path(__file__).with_name("README.md.jinja").read_text(encoding="utf-8"))
    places = {path: contents.folder / path for path in PARTS if path != README}
    return template.render(
        study=study,
        summary=summary,
        facts={
            "Version": study.version,
            "Published" if study.date else "Newest recording": contents.date,
            "DOI": study.doi and doi_url(study.doi),
            "Paper": study.paper_url,
            "Keywords": ", ".join(study.keywords),
        },
        licence_url=study.licence and licence_url(study.licence),
        credits=[(one, [path.as_posix() for path in contents.files_of(one)]) for one in contents.credits],
        parts={path.as_posix() + "/" * place.is_dir(): PARTS[path] for path, place in places.items() if place.exists()},
        commands=sorted(set(runs.benchmark.values[runs.workload.values == "command"].tolist())),
        sums=SUMS,
        release=wattathlon.__version__,
        changes=CHANGES,
        notes=notes,
    )


def earlier_notes(folder: Path) -> list[str]:
    """Return what had been changed in the archive that a study was unpacked from. It is still so in the next."""
    if not ((folder / MANIFEST).is_file() and (folder / README).is_file()):
        return []
    section = read_text(folder / README).partition(f"\n## {CHANGES}\n")[2].partition("\n#")[0]
    return [unescaped(line[2:]) for line in section.splitlines() if line.startswith("- ")]
