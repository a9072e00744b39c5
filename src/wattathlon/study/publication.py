"""The keys of a study file that say whose it is and how it may be used."""

import datetime
import re
from typing import Annotated, Any, Self
from urllib.parse import quote, unquote

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from wattathlon.schema import Name, Section

_RESOLVER = re.compile(r"^(?:(?:https?://)?(?:dx\.|www\.)?doi\.org/|doi: *)", re.IGNORECASE)
# CITATION.cff allows no other characters in the DOI of what it describes.
_OWN_DOI = re.compile(r"10\.\d{4,9}/[\w:/;.()\[\]-]+", re.ASCII)
_ANY_DOI = re.compile(r"10\.\d{4,9}/\S+", re.ASCII)
WEB_ADDRESS = re.compile(r"https?://[\w.-]+(:\d+)?(/[\w.~:/?#@!$&'()*+,;=%-]*)?", re.ASCII)


def spdx_id(text: str) -> str | None:
    """Return the SPDX id that a text spells, as `cc by 4.0` does `CC-BY-4.0`."""
    name = re.sub(r"\s+", "-", text.strip())
    if not re.fullmatch(r"[A-Za-z0-9.-]+", name) or name.lower().startswith("licenseref-"):
        return None
    try:
        return canonicalize_license_expression(name)
    except InvalidLicenseExpression:
        return None


def licence_url(licence: str) -> str:
    return f"https://spdx.org/licenses/{licence}"


def doi_url(doi: str) -> str:
    return f"https://doi.org/{quote(doi, safe='/:;()')}"


def _licence(text: str) -> str:
    if found := spdx_id(text):
        return found
    raise ValueError("input should be one id from spdx.org/licenses with its version, such as CC-BY-4.0 or CC0-1.0")


def _orcid(text: str) -> str:
    digits = re.sub(r"^(https?://)?(www\.)?orcid\.org/|[\s/\N{EN DASH}-]", "", text.lower()).upper()
    if not re.fullmatch(r"[0-9]{15}[0-9X]", digits):
        raise ValueError("input should be an ORCID of 16 digits, as in 0000-0002-1825-0097")
    total = 0
    for digit in digits[:-1]:  # ISO 7064, MOD 11-2
        total = (total + int(digit)) * 2
    if digits[-1] != "0123456789X"[(12 - total % 11) % 11]:
        raise ValueError("input should be an ORCID whose last digit checks the others, so that none is mistyped")
    return "-".join(digits[start : start + 4] for start in range(0, 16, 4))


def _bare(text: str) -> str:
    return unquote(_RESOLVER.sub("", text)) if _RESOLVER.match(text) else text


def _doi(text: str) -> str:
    if not _OWN_DOI.fullmatch(_bare(text)):
        raise ValueError("input should be a DOI, as in 10.5281/zenodo.123")
    return _bare(text)


def _paper(text: str) -> str:
    if _ANY_DOI.fullmatch(_bare(text)):
        return _bare(text)
    if not WEB_ADDRESS.fullmatch(text):
        raise ValueError("input should be a DOI, as in 10.1234/abc, or an address that starts with https://")
    return text


def _date(text: str) -> str:
    try:
        if datetime.date.fromisoformat(text).isoformat() == text:
            return text
    except ValueError:
        pass
    raise ValueError("input should be a date as year-month-day, such as 2026-03-31")


def _split(given: Any) -> Any:
    return [word for word in given.split(",") if word.strip()] if isinstance(given, str) else given


class Author(Section):
    """A person, with `family` and `given` or with `name`; or an `organisation`."""

    given: Name | None = None
    """A person's given names."""
    family: Name | None = None
    """A person's family name."""
    name: Name | None = None
    """A person's whole name. It is never split, so citation styles cannot shorten it."""
    organisation: Name | None = None
    """An author that is no person. It takes no other key."""
    affiliation: Name | None = None
    """A person's institution."""
    orcid: Annotated[Name, AfterValidator(_orcid)] | None = None
    """A person's ORCID. Its check digit is tested."""

    @model_validator(mode="after")
    def _is_named_once(self) -> Self:
        if self.organisation and len(self.model_dump(exclude_none=True)) > 1:
            raise ValueError("input should have `organisation` alone, since a person's is their `affiliation`")
        if not self.organisation and (bool(self.name) == bool(self.family) or (self.name and self.given)):
            raise ValueError("input should have `family` with `given`, or else `name`, or else `organisation`")
        return self

    @property
    def full_name(self) -> str:
        return " ".join(filter(None, [self.organisation, self.name, self.given, self.family]))

    @property
    def orcid_url(self) -> str | None:
        return self.orcid and f"https://orcid.org/{self.orcid}"


def _named(given: Any) -> Any:
    if isinstance(given, str):
        raise ValueError("input should be a list in brackets, such as [{family: ..., given: ...}]")
    return [{"name": one} if isinstance(one, str) else one for one in given] if isinstance(given, list) else given


def _each_once(authors: list[Author]) -> list[Author]:
    if len({one.orcid or (one.full_name, one.affiliation) for one in authors}) < len(authors):
        raise ValueError("input should list each author, and each ORCID, once")
    return authors


class Publication(Section):
    authors: Annotated[list[Author], BeforeValidator(_named), AfterValidator(_each_once)] = Field(default=[])
    """In the order to cite them. Plain text is a `name`."""
    licence: Annotated[Name, AfterValidator(_licence)] | None = None
    """The SPDX id of the licence of the study's own data, such as `CC-BY-4.0`. Imported data keeps its own."""
    keywords: Annotated[list[Name], BeforeValidator(_split)] = Field(default=[])
    """A list, or words with commas between. By default `energy`, `power` and `benchmark`."""
    version: Name | None = None
    """The dataset's version."""
    doi: Annotated[Name, AfterValidator(_doi)] | None = None
    """The dataset's DOI. Reserve it with the repository before you pack."""
    date: Annotated[Name, AfterValidator(_date)] | None = None
    """When it is published, as `2026-03-31`. By default the day of the newest recording or import, in UTC, and never
    that of packing."""
    paper: Annotated[Name, AfterValidator(_paper)] | None = None
    """The DOI or the address of the paper that it belongs to."""

    @property
    def paper_url(self) -> str | None:
        return doi_url(self.paper) if self.paper and self.paper.startswith("10.") else self.paper

    @property
    def all_keywords(self) -> list[str]:
        return list(dict.fromkeys(self.keywords or ["energy", "power", "benchmark"]))
