"""An archive as an RO-Crate 1.1: each file and recording, with the licence and the credit that it has."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wattathlon.archive.describing.citation import stated, terms_of
from wattathlon.archive.describing.contents import Contents
from wattathlon.archive.describing.dictionary import tables_in
from wattathlon.archive.describing.parts import PARTS
from wattathlon.archive.layout import REPORT, STUDY_NC, is_litter
from wattathlon.pipeline.request import RAW, RESULTS
from wattathlon.pipeline.stages import FIGURES, LATEX, TABLES, TRACES
from wattathlon.study.datasets import Credit
from wattathlon.study.publication import Author, doi_url, licence_url, spdx_id

NAME = "ro-crate-metadata.json"
SPECIFICATION = "https://w3id.org/ro/crate/1.1"
# A crate must have both. Only recordings that were written by hand can lack a date.
NO_DATE, NO_LICENCE = "1970-01-01", "No licence is stated. Ask the authors before any reuse."
DERIVED = (STUDY_NC, TABLES, FIGURES, LATEX, REPORT)
MEDIA_TYPES = {
    **{".nc": "application/x-netcdf", ".csv": "text/csv", ".json": "application/json", ".md": "text/markdown"},
    **{".pdf": "application/pdf", ".png": "image/png", ".html": "text/html", ".txt": "text/plain"},
    **dict.fromkeys([".yaml", ".yml", ".cff"], "application/yaml"),
    ".tex": "application/x-tex",
}
Entity = dict[str, Any]


class Crate:
    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self._context: dict[str, Entity] = {}
        self._titles = {path.stem: one.get("title") for path, one in tables_in(contents.folder).items()}
        self._sources = [self._source(number, one) for number, one in enumerate(contents.credits, start=1)]
        self._owed: dict[Path, list[int]] = {}
        for index, credit in enumerate(contents.credits):
            for path in contents.files_of(credit):
                self._owed.setdefault(path, []).append(index)

    def document(self, summary: str) -> dict[str, Any]:
        study, days = self.contents.plan.study, self.contents.days
        descriptor = {
            "@id": NAME,
            "@type": "CreativeWork",
            "conformsTo": {"@id": SPECIFICATION},
            "about": {"@id": "./"},
        }
        parts = self._inside(Path())
        root = {
            "@id": "./",
            "@type": "Dataset",
            "name": study.title,
            "description": f"{study.description.strip()} {summary}".strip(),
            "datePublished": self.contents.date or NO_DATE,
            "license": self._licence(study.licence) if study.licence else NO_LICENCE,
            "author": [self._author(number, one) for number, one in enumerate(study.authors, start=1)],
            "keywords": ", ".join(study.all_keywords),
            "version": study.version,
            "identifier": study.doi and doi_url(study.doi),
            "temporalCoverage": "/".join(days),
            "citation": study.paper_url and self._add(study.paper_url, "ScholarlyArticle", name=study.paper),
            "isBasedOn": self._sources,
            "hasPart": list(map(self._link, parts)),
        }
        data = [entity for path in parts for entity in self._entities(path)]
        return {
            "@context": f"{SPECIFICATION}/context",
            "@graph": [descriptor, stated(root), *data, *self._context.values()],
        }

    def _inside(self, path: Path) -> list[Path]:
        """A recording is described as a whole, and the workflow's own folders are not packed."""
        if path in self.contents.headers:
            return []
        if path == RAW:
            return list(self.contents.headers)
        if path == RESULTS:
            return [one for one in (RAW, TRACES, *DERIVED) if self._holds_something(one)]
        names = sorted(one.name for one in (self.contents.folder / path).iterdir())
        own = [path / name for name in names if path / name != Path(NAME) and not is_litter(name)]
        return list(filter(self._holds_something, own))

    def _holds_something(self, path: Path) -> bool:
        """A zip keeps no empty folder."""
        place = self.contents.folder / path
        return place.is_file() or any(one.is_file() for one in place.rglob("*"))

    def _link(self, path: Path) -> Entity:
        return {"@id": quote(path.as_posix()) + "/" * (self.contents.folder / path).is_dir()}

    def _entities(self, path: Path) -> Iterator[Entity]:
        place = self.contents.folder / path
        parts = self._inside(path) if place.is_dir() else []
        owed = self._owed.get(path, [])
        credits = [self.contents.credits[index] for index in owed]
        licences = [self._licence(one.licence) if one.licence else NO_LICENCE for one in credits]
        yield stated(
            {
                **self._link(path),
                "@type": "Dataset" if place.is_dir() else "File",
                "name": path.name,
                "description": self._description(path),
                "encodingFormat": place.is_file() and MEDIA_TYPES.get(path.suffix),
                "contentSize": place.is_file() and str(place.stat().st_size),
                "license": licences[0] if len(licences) == 1 else licences,
                "isBasedOn": self._sources if path in DERIVED else [self._sources[index] for index in owed],
                "hasPart": list(map(self._link, parts)),
            }
        )
        for part in parts:
            yield from self._entities(part)

    def _description(self, path: Path) -> str | None:
        if header := self.contents.headers.get(path):
            return f"A recording of the kind {header['kind']}, in format version {header['format_version']}"
        return self._titles.get(path.stem) if path.parent in (TABLES, FIGURES, LATEX) else PARTS.get(path)

    def _add(self, identifier: str, kind: str, /, **properties: Any) -> Entity:
        self._context.setdefault(identifier, {"@id": identifier, "@type": kind, **stated(properties)})
        return {"@id": identifier}

    def _licence(self, text: str) -> Entity:
        name = spdx_id(text)
        identifier = licence_url(name) if name else f"#licence-{quote(text, safe='')}"
        return self._add(identifier, "CreativeWork", name=name or text, identifier=name)

    def _organisation(self, name: str) -> Entity:
        return self._add(f"#organisation-{quote(name, safe='')}", "Organization", name=name)

    def _author(self, number: int, author: Author) -> Entity:
        if author.organisation:
            return self._organisation(author.organisation)
        names = {"name": author.full_name, "givenName": author.given, "familyName": author.family}
        affiliation = author.affiliation and self._organisation(author.affiliation)
        return self._add(author.orcid_url or f"#author-{number}", "Person", **names, affiliation=affiliation)

    def _source(self, number: int, credit: Credit) -> Entity:
        return self._add(
            f"#source-{number}",
            "CreativeWork",
            name=credit.title,
            description=terms_of(credit),
            url=credit.url,
            author=credit.credit and self._organisation(credit.credit),
            license=credit.licence and self._licence(credit.licence),
        )
