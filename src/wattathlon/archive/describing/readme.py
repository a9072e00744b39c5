"""The page that an archive's reader opens first."""

from pathlib import Path

from jinja2 import Environment, StrictUndefined

import wattathlon
from wattathlon.archive.describing.contents import Contents
from wattathlon.archive.describing.parts import PARTS, README
from wattathlon.archive.describing.wording import markdown
from wattathlon.archive.layout import SUMS
from wattathlon.study.publication import doi_url, licence_url


def readme(contents: Contents, summary: str, notes: list[str]) -> str:
    study = contents.plan.study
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
        sums=SUMS,
        release=wattathlon.__version__,
        notes=notes,
    )
