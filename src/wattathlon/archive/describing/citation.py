"""How to cite an archive: `CITATION.cff`, and the metadata of a deposit on Zenodo."""

import html
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

import wattathlon
from wattathlon.archive.describing.contents import Contents
from wattathlon.archive.describing.wording import listed, one_line
from wattathlon.study.datasets import Credit
from wattathlon.study.discovery import credit_line
from wattathlon.study.publication import WEB_ADDRESS, Author, licence_url

NO_AUTHORS = "Authors not stated"
# CFF 1.2.0 lists the SPDX ids of 2021. Any other licence than these is given by its address, which is always valid.
CFF_LICENCES = {
    *(
        f"CC-BY{terms}-{version}"
        for terms in ("", "-SA", "-NC", "-ND", "-NC-SA", "-NC-ND")
        for version in ("3.0", "4.0")
    ),
    *("CC0-1.0", "ODbL-1.0", "ODC-By-1.0", "PDDL-1.0", "CDLA-Permissive-1.0", "CDLA-Sharing-1.0", "etalab-2.0"),
    *("MIT", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "MPL-2.0", "EUPL-1.2", "GPL-3.0-only", "GPL-3.0-or-later"),
}


def stated(content: dict[str, Any]) -> dict[str, Any]:
    """Leave out what is not known, which no format wants as an empty value."""
    return {key: value for key, value in content.items() if value}


def terms_of(credit: Credit) -> str:
    licence = f"Its licence is {credit.licence}." if credit.licence else "Its licence is not stated."
    return f"Imported data of {listed(credit.platforms)}. {licence} {credit.note}".strip()


def write_cff(contents: Contents, summary: str, path: Path) -> None:
    study, licence = contents.plan.study, contents.plan.study.licence
    software = {"type": "software", "title": "Wattathlon", "authors": [{"name": "The Wattathlon developers"}]}
    content = {
        "cff-version": "1.2.0",
        "message": "If you use this dataset, cite it as below"
        + (f", and its paper: {study.paper_url}" if study.paper else "."),
        "type": "dataset",
        "title": study.title,
        "abstract": f"{study.description.strip()} {summary}".strip(),
        "authors": [_cff_author(one) for one in study.authors] or [{"name": NO_AUTHORS}],
        "version": study.version,
        "doi": study.doi,
        "date-released": contents.date,
        **({"license": licence} if licence in CFF_LICENCES else {"license-url": licence and licence_url(licence)}),
        "keywords": study.all_keywords,
        "references": [*map(_cff_source, contents.credits), {**software, "version": wattathlon.__version__}],
    }
    yaml = YAML()
    yaml.width = 10**9
    with path.open("w", encoding="utf-8", newline="\n") as file:
        yaml.dump(_quoted(stated(content)), file)


def _cff_author(author: Author) -> dict[str, Any]:
    person = {"family-names": author.family or author.name, "given-names": author.given}
    return stated({"name": author.organisation, **person, "affiliation": author.affiliation, "orcid": author.orcid_url})


def _cff_source(credit: Credit) -> dict[str, Any]:
    known = {"type": "data", "title": credit.title, "authors": [{"name": credit.credit or NO_AUTHORS}]}
    return stated({**known, "url": WEB_ADDRESS.fullmatch(credit.url) and credit.url, "notes": terms_of(credit)})


def _quoted(content: Any) -> Any:
    """Readers of YAML 1.1 would take a bare `no` or `1:30` for something other than text."""
    if isinstance(content, dict):
        return {key: _quoted(value) for key, value in content.items()}
    return list(map(_quoted, content)) if isinstance(content, list) else DoubleQuotedScalarString(content)


def zenodo(contents: Contents, summary: str, methods: list[str]) -> dict[str, Any]:
    study = contents.plan.study
    related = [(study.paper, "isSupplementTo")] if study.paper else []
    related += [(one.url, "isDerivedFrom") for one in contents.credits if WEB_ADDRESS.fullmatch(one.url)]
    return stated(
        {
            "upload_type": "dataset",
            "title": one_line(study.title),
            "description": _html([*study.description.split("\n\n"), summary]),
            "creators": [_creator(one) for one in study.authors],
            "publication_date": contents.date,
            "access_right": study.licence and "open",
            "license": study.licence and study.licence.lower(),
            "keywords": study.all_keywords,
            "version": study.version,
            "doi": study.doi,
            "related_identifiers": [{"identifier": one, "relation": how} for one, how in dict.fromkeys(related)],
            "method": _html(methods),
            "notes": _html([f"{credit_line(one)}. {terms_of(one)}" for one in contents.credits]),
        }
    )


def _creator(author: Author) -> dict[str, Any]:
    name = f"{author.family}, {author.given}" if author.given else author.full_name
    return stated({"name": name, "affiliation": author.affiliation, "orcid": author.orcid})


def _html(paragraphs: list[str]) -> str:
    return "".join(f"<p>{html.escape(one_line(text), quote=False)}</p>" for text in paragraphs if text.strip())
