"""Published files, pinned by URL and SHA-256, and the credit that goes with them."""

import os
from pathlib import Path, PurePosixPath
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from wattathlon import bundle
from wattathlon.errors import suggest
from wattathlon.record.web import url_problem
from wattathlon.schema import Name, Section
from wattathlon.study.document import Document
from wattathlon.study.platforms import SUFFIXES
from wattathlon.study.supply import Supply

FETCH = "fetch"
DOWNLOADS = Path("results/downloads")
DATA_VARIABLE = "WATTATHLON_DATA"


def _inside(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError("input should be a relative path with no `..`")
    return str(path)


def _web_address(url: str) -> str:
    if url_problem(url):
        raise ValueError("input should be of the form https://HOST/PATH, with no login and no query")
    return url.rstrip("/")


def _checksums(given: Any) -> Any:
    sums = [str(one).strip().lower() for one in (given if isinstance(given, list) else [given])]
    if not sums or any(len(one) != 64 or one.strip("0123456789abcdef") for one in sums):
        raise ValueError("input should be a SHA-256 of 64 hexadecimal digits")
    return sums


Inside = Annotated[Name, AfterValidator(_inside)]


class Folder(Section):
    url: Annotated[Name, AfterValidator(_web_address)]
    """The address below which its files lie."""
    files: Annotated[dict[Inside, Annotated[list[str], BeforeValidator(_checksums)]], Field(min_length=1)]
    """Each file's SHA-256. Any after the first are those of edited copies with the same readings."""


class Pin(BaseModel):
    url: str
    checksums: list[str]


class Dataset(Section):
    title: Name
    """What the data is."""
    credit: Name
    """Whom it is owed to."""
    licence: Name
    """That of the data, such as `CC-BY-4.0`."""
    url: Name | None = None
    """Where it was published."""
    variable: Name | None = None
    """An environment variable that may name a local copy of this set alone."""
    folders: Annotated[dict[Inside, Folder], Field(min_length=1)]
    """By name, its folders. `.` stands for none."""

    def pins(self) -> dict[str, Pin]:
        return {
            str(PurePosixPath(place, name)): Pin(url=f"{folder.url}/{quote(name)}", checksums=checksums)
            for place, folder in self.folders.items()
            for name, checksums in folder.files.items()
        }

    def supply(self, name: str, study_folder: Path) -> Supply:
        versions = {file: pin.checksums[0] for file, pin in self.pins().items()}
        return Supply(rule=FETCH, folder=(study_folder / DOWNLOADS / name).absolute(), versions=versions)


class Credit(BaseModel):
    """Whom a platform's data is owed to."""

    title: str
    credit: str
    licence: str
    url: str = ""
    platforms: list[str] = []

    @classmethod
    def stated(cls, name: str, platform: dict[str, Any]) -> list["Credit"]:
        """Return the credit that a platform file states, if it does."""
        credit, licence = (platform.get(key) or "" for key in ("credit", "licence"))
        return [cls(title=name, credit=credit, licence=licence)] if credit or licence else []

    @property
    def note(self) -> str:
        share_alike = "BY-SA" in self.licence.upper().replace(" ", "-").replace("-NC", "")
        return f"Tables and figures derived from it stay under {self.licence}." if share_alike else ""


def find_dataset(platform: Document, reference: str) -> Path:
    if reference.endswith(SUFFIXES):
        path = platform.path.parent / os.path.expanduser(reference)
        if not os.path.isfile(path):
            raise platform.error(["dataset"], f"there is no file {path}. Give its path from the platform file.")
        return path
    known = {path.stem: path for path in bundle.DATASETS.glob("*.yaml")}
    if reference not in known:
        remedy = f"{suggest(reference, known)} Or give the path of a list of your own, which ends in .yaml."
        raise platform.error(["dataset"], f"no dataset is named {reference!r}. {remedy}")
    return known[reference]
