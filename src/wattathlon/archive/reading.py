"""Opening someone else's archive: nothing in it is trusted until it is checked."""

import hashlib
import json
import re
import stat
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from wattathlon.archive import layout
from wattathlon.archive.layout import GB, MANIFEST, SUMS, composed, shown
from wattathlon.errors import InputError, about
from wattathlon.pipeline.request import RAW
from wattathlon.record.format import HEADER, find_recordings, read_header

BLOCK_BYTES = 1 << 20
LONGEST_LIST_BYTES = 128 << 20
MOST_SHOWN = 20
ENCRYPTED, UTF8_NAME = 0x1, 0x800
UNREADABLE = (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, RuntimeError, OverflowError)


class Damage(InputError):
    """An archive is not as it was written. Each problem begins with a file's name."""

    def __init__(self, path: Path, problems: list[str], remedy: str = "Get a new copy of it.") -> None:
        self.problems = problems
        more = [f"and {len(problems) - MOST_SHOWN} more"] if len(problems) > MOST_SHOWN else []
        super().__init__("\n  ".join([f"{path}: the archive is refused. {remedy}", *problems[:MOST_SHOWN], *more]))


@contextmanager
def opened(path: Path) -> Iterator[Path]:
    """Yield a temporary folder with the archive's files, each of which has the checksum that it should."""
    with tempfile.TemporaryDirectory(prefix="wattathlon-") as scratch:
        folder = Path(scratch).resolve() / "study"
        with naming(folder, path):
            with _zip(path) as packed:
                _unpack(path, packed, folder)
            _check_recordings(path, folder)
            yield folder


@contextmanager
def naming(folder: Path, name: Path) -> Iterator[None]:
    """Let errors name a place that the user knows, rather than a temporary folder."""
    try:
        yield
    except InputError as error:
        error.args = (str(error).replace(str(folder), str(name)),)
        raise


def _zip(path: Path) -> ZipFile:
    try:
        return ZipFile(path)
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{path}: {error.strerror}. Name the zip file that `wattathlon archive` wrote.") from None
    except (*UNREADABLE, OSError):
        raise Damage(path, [f"{shown(path.name)}: it is no zip file, or was cut short"]) from None


def _unpack(path: Path, packed: ZipFile, folder: Path) -> None:
    members = _members(path, packed)
    # zipfile never gives more of a member than its stated size, so this bounds what is written.
    size, limit = sum(member.file_size for member in members.values()), layout.size_limit(path.stat().st_size)
    if size > limit:
        name = max(members, key=lambda name: members[name].file_size)
        cause = f"with it the archive unpacks to {about(size / GB, 3)} GB, over the limit of {about(limit / GB, 3)} GB"
        raise Damage(path, [f"{shown(name)}: {cause}"], f"If you trust it, raise {layout.LIMIT_VARIABLE}.")
    _check_version(path, _read_whole(path, packed, members, MANIFEST))
    listed = _read_whole(path, packed, members, SUMS)
    sums = _parse_sums(path, listed)
    problems = [f"{shown(name)}: {SUMS} does not list it" for name in members.keys() - {SUMS, *map(composed, sums)}]
    for name, expected in sums.items():
        member = members.get(composed(name))
        problem = _extract(packed, member, folder / name, expected) if member else "it is missing"
        problems += [f"{shown(name)}: {problem}"] if problem else []
    if problems:
        raise Damage(path, sorted(problems))
    (folder / SUMS).write_bytes(listed)


def _members(path: Path, packed: ZipFile) -> dict[str, ZipInfo]:
    """Return the files by name, less what a desktop adds when it zips a folder."""
    if len(packed.infolist()) > layout.MOST_FILES:
        raise Damage(path, [f"{shown(path.name)}: it has more than the limit of {layout.MOST_FILES:,} entries"])
    files, problems = [], []
    for member in packed.infolist():
        name = _name_of(member)
        if problem := _kind_problem(member) or layout.name_problem(name.removesuffix("/") or "folder"):
            problems.append(f"{shown(name)}: {problem}")
        elif name and not name.endswith("/") and not layout.is_litter(name):
            files.append((name, member))
    problems += layout.name_problems(name for name, _ in files)
    if problems:
        raise Damage(path, problems, "Ask its authors for the file that `wattathlon archive` wrote.")
    tops = {name.partition("/")[0] for name, _ in files}
    top = f"{tops.pop()}/" if len(tops) == 1 else ""
    return {composed(name.removeprefix(top)): member for name, member in files}


def _name_of(member: ZipInfo) -> str:
    name = member.orig_filename
    # macOS writes UTF-8 without saying so, and some of Windows's tools write backslashes.
    with suppress(UnicodeError):
        name = name if member.flag_bits & UTF8_NAME else name.encode("cp437").decode()
    return name.replace("\\", "/").removeprefix("./")


def _kind_problem(member: ZipInfo) -> str | None:
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        return "it is a link or a device, not a file"
    if member.flag_bits & ENCRYPTED:
        return "it is encrypted"
    # The other methods unpack a block whole, however large it grows.
    return None if member.compress_type in (ZIP_STORED, ZIP_DEFLATED) else "it is neither stored nor deflated"


def _read_whole(path: Path, packed: ZipFile, members: dict[str, ZipInfo], name: str) -> bytes:
    if name not in members:
        raise Damage(path, [f"{name}: it is missing"], "Name a zip file that `wattathlon archive` wrote.")
    try:
        with packed.open(members[name]) as file:
            content = file.read(LONGEST_LIST_BYTES + 1)
    except (*UNREADABLE, OSError):
        raise Damage(path, [f"{name}: its bytes are damaged"]) from None
    if len(content) > LONGEST_LIST_BYTES:
        raise Damage(path, [f"{name}: it is over the limit of {LONGEST_LIST_BYTES >> 20} MiB"])
    return content


def _check_version(path: Path, content: bytes) -> None:
    """This comes before the checksums, which a newer format may keep in another way."""
    try:
        manifest = json.loads(content)
        version, release = int(manifest["format_version"]), str(manifest["wattathlon"])
        is_ours = manifest["format"] == layout.FORMAT
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        is_ours = False
    if not is_ours:
        raise Damage(path, [f"{MANIFEST}: it is not the manifest of a Wattathlon archive"])
    if version > layout.FORMAT_VERSION:
        raise InputError(f"{path}: format version {version} is too new. Install Wattathlon {shown(release)} or later.")


def _parse_sums(path: Path, content: bytes) -> dict[str, str]:
    pairs, problems = [], []
    for number, line in enumerate(content.decode("utf-8-sig", errors="surrogateescape").split("\n"), start=1):
        if found := re.fullmatch(r"([0-9a-fA-F]{64}) [ *](?:\./)?([^\r]+)\r?", line):
            pairs.append((found[2], found[1].lower()))
        elif line.strip():
            problems.append(f"{SUMS}: line {number} is not a checksum and a name")
    problems += [f"{SUMS}: {problem}" for problem in layout.name_problems(name for name, _ in pairs)]
    if problems:
        raise Damage(path, problems)
    return dict(pairs)


def _extract(packed: ZipFile, member: ZipInfo, target: Path, expected: str) -> str | None:
    hashed = hashlib.sha256()
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("xb") as copy:
        for block in _blocks(packed, member):
            if block is None:
                return "its bytes are damaged"
            hashed.update(block)
            copy.write(block)
    return None if hashed.hexdigest() == expected else f"its checksum is not the one in {SUMS}"


def _blocks(packed: ZipFile, member: ZipInfo) -> Iterator[bytes | None]:
    """End with None at damage. A full disk, on the caller's side, must not pass for that."""
    try:
        with packed.open(member) as file:
            yield from iter(lambda: file.read(BLOCK_BYTES), b"")
    except (*UNREADABLE, OSError):
        yield None


def _check_recordings(path: Path, folder: Path) -> None:
    """Readers open the files that a header names, so those must lie in its own folder."""
    for recording in find_recordings(folder / RAW):
        header = read_header(recording)
        log = header.get("log", {"files": []})
        names = log.get("files") if isinstance(log, dict) else None
        if not isinstance(names, list) or any(layout.name_problem(str(name)) for name in names):
            place = (recording / HEADER).relative_to(folder).as_posix()
            raise Damage(path, [f"{shown(place)}: it names files that are not inside its recording"])
