"""Giving each private name its alias. Aliases are numbered, so no guess at a name can be checked against one."""

import ipaddress
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from getpass import getuser
from itertools import count, groupby
from pathlib import Path

from wattathlon.archive.private_names import ACCOUNT, HOME, HOST, KEYS, SERIAL, USER, UUID, Names, is_address
from wattathlon.archive.substitution import Context, Private, name_spellings, spellings
from wattathlon.archive.vocabulary import NUMBER, is_ordinary
from wattathlon.errors import InputError
from wattathlon.readers.sacct_table import nodes_of

HIDDEN = "text of --hide"
ALIAS = re.compile(
    r"(host|user|account|serial|hidden|home)-\d+|domain-\d+\.invalid|198\.18\.\d+\.\d+|2001:db8::[\da-f]+"
)
HIDDEN_ALIAS = re.compile(r"hidden[-_](\d{1,9})")
SHARED_DOMAIN = re.compile(r"(ac|co|com|edu|gov|org|net|go|or)\.\w\w")


def names_here() -> Names:
    names = Names()
    names.add(HOST, f"{os.uname().nodename},{os.environ.get('HOSTNAME', '')}")
    with suppress(OSError, KeyError, RuntimeError):
        names.add(USER, getuser())
        names.see(str(Path.home()), ("home",))
    return names


def hidden(texts: list[str], taken: Collection[int] = ()) -> Iterator[Private]:
    """`taken` are the numbers that stand for other texts already, as in an unpacked archive."""
    free = (number for number in count(1) if number not in taken)
    for text, number in zip(sorted({text.strip() for text in texts}), free, strict=False):
        if not text or is_ordinary(text) or ALIAS.fullmatch(text):
            cause = "it is empty, a short number, or a word that Wattathlon's own files need."
            raise InputError(f"--hide {text!r}: {cause} Give a longer text, or edit the study's files.")
        for spelling, alias in name_spellings(text, f"hidden-{number}").items():
            yield Private(HIDDEN, spelling, alias, shortest_inside=0)


class Aliases:
    """This machine's names are numbered last, so that the others' numbers are the same on any machine."""

    def __init__(self, names: Names, here: Names) -> None:
        self._names = names
        self._groups = [_completed(names, names), _completed(here, names)]
        self._hosts = self._groups[0][HOST] | self._groups[1][HOST]
        self._shorts = _numbered("host-{}", [{_parts(one)[0] for one in group[HOST]} for group in self._groups])
        self._domains = _numbered("domain-{}.invalid", [_domains(group[HOST]) for group in self._groups])
        self._users = self._numbered(USER, "user-{}")

    def privates(self) -> Iterator[Private]:
        yield from self._of_hosts()
        for kind, aliases in (
            (USER, self._users),
            (ACCOUNT, self._numbered(ACCOUNT, "account-{}")),
            (SERIAL, self._numbered(SERIAL, "serial-{}")),
        ):
            for name, alias in aliases.items():
                yield from self._spelled(kind, name, alias)
        for home, alias in self._numbered(HOME, "home-{}").items():
            alias = f"/home/{self._users.get(Path(home).name) or alias}"
            if not ALIAS.fullmatch(Path(home).name) and home not in ("/home", "/tmp"):
                yield from (Private(HOME, *pair, any_case=False) for pair in spellings(home, alias).items())
        yield from _of_uuids(self._names)

    def _numbered(self, kind: str, form: str) -> dict[str, str]:
        return _numbered(form, [group[kind] for group in self._groups])

    def _of_hosts(self) -> Iterator[Private]:
        addresses = _numbered("{}", [set(filter(is_address, group[HOST])) for group in self._groups])
        for address, number in addresses.items():
            fake = ipaddress.ip_address("2001:db8::" if ":" in address else "198.18.0.0") + int(number)
            yield from self._spelled(HOST, address, str(fake))
        for domain, alias in self._domains.items():
            yield from self._spelled(HOST, domain, alias) if "." in domain else []
        named = {_parts(host)[0] for host in self._hosts - (self._names.linked - self._names.found[HOST])}
        for short, alias in self._shorts.items():
            yield from self._spelled(HOST, short, alias, ordinary=short not in named and not re.search(r"\d", short))
        for host in self._hosts:
            short, domain = _parts(host)
            if domain in self._domains:
                yield from self._spelled(HOST, host, f"{self._shorts.get(short, short)}.{self._domains[domain]}")
        for node_list in self._names.node_lists:
            aliases = [self._shorts.get(_parts(node)[0], "") for node in nodes_of(node_list.lower())]
            if aliases and all(aliases):
                yield Private(HOST, node_list, f"host-[{_ranges(int(alias[5:]) for alias in aliases)}]")

    def _spelled(self, kind: str, name: str, alias: str, ordinary: bool = False) -> Iterator[Private]:
        """A user's name is matched in its own case, which leaves an author's given name alone."""
        if ordinary or is_ordinary(name):
            yield Private(kind, name, alias, self._context(kind, name))
            return
        for spelling, own in name_spellings(name, alias).items():
            for text in {spelling, spelling.upper()} if kind == USER else {spelling}:
                yield Private(kind, text, own, any_case=kind != USER)

    def _context(self, kind: str, name: str) -> Context:
        keys = "host(name)?|user(name)?|^hosts|account|serial" if NUMBER.fullmatch(name) else KEYS[kind]
        key = rf"""(?<![^\W_])(?=(?:{KEYS[kind]})\W)(?:{keys})\\?["']?[ \t]*[=:]|--(?:{keys}) """
        listed = "" if NUMBER.fullmatch(name) else r"([\w.@:-]+, ?)*"
        leads = [rf"""(?:{key})[ \t]*\\?["'\[]*{listed}""", r"ssh "]
        if kind == HOST:
            users = "|".join(map(re.escape, [*self._users, "root"]))
            leads = [rf"(?:{'|'.join(leads)}|://)([\w.:-]+@)?", rf"(?<![\w-])(?:{users})@"]
        else:
            leads = [leads[0], "/home/", "/Users/"] if kind == USER else leads[:1]
        lead = re.compile(f"(?:{'|'.join(leads)})$", re.IGNORECASE)

        def stands_as_name(before: str, after: str) -> bool:
            at = re.match(r"@([\w.-]*\w)", after)
            if at:
                return kind == USER and at[1].lower() in {*self._hosts, *self._shorts} and before[-1:] not in {*"-_."}
            if kind == HOST and before in ("", "parent: ", "same_as: ") and re.fullmatch(r"/[\w.-]+", after):
                return True  # One host's meter, where a launch has several.
            return bool(lead.search(before)) and not re.match(r"[-_]|\.\w", after)

        return stands_as_name


def _completed(names: Names, seen: Names) -> dict[str, set[str]]:
    """Add what the study's files have beside a known host: its domain, its neighbours and who logged in to it."""
    found = {kind: set(names.found[kind]) for kind in (HOST, USER, ACCOUNT, SERIAL, HOME)}
    hosts = found[HOST] = found[HOST] | names.linked
    shorts = {_parts(host)[0] for host in hosts}
    for node_list in seen.node_lists:
        if (nodes := nodes_of(node_list.lower())) & {short for short in shorts if not is_ordinary(short)}:
            hosts |= nodes
    shorts = {_parts(host)[0] for host in hosts}
    for name in seen.qualified:
        short, domain = _parts(name)
        if short in shorts and ("." in domain or not is_ordinary(short)):
            hosts.add(name)
    domains = tuple(f".{domain}" for domain in _domains(hosts) if "." in domain)
    hosts |= {name for name in seen.qualified if name.endswith(domains) and f".{name}" not in domains}
    for user, host in seen.logins:
        if (host.lower() in hosts and not is_ordinary(host)) or f".{host.lower().rstrip('.')}".endswith(domains):
            found[USER].add(user)
    found[HOME].discard("")
    return found


def _parts(host: str) -> tuple[str, str]:
    short, _, domain = ("", "", "") if is_address(host) else host.partition(".")
    return short, domain


def _domains(hosts: Iterable[str]) -> set[str]:
    """Return each host's domain, and the domains above it that are still one organisation's."""
    own = {_parts(host)[1] for host in hosts} - {""}
    above = {domain.split(".", depth)[-1] for domain in own for depth in range(1, domain.count("."))}
    return own | {domain for domain in above if not SHARED_DOMAIN.fullmatch(domain)}


def _numbered(form: str, groups: list[set[str]]) -> dict[str, str]:
    """A name that is an alias already, as in an unpacked archive, keeps its number."""
    taken = {name for group in groups for name in group if ALIAS.fullmatch(name)}
    numbers = {int(digits) for name in taken for digits in re.findall(r"\d+", name)[-1:]}
    names = dict.fromkeys(name for group in groups for name in sorted(group - taken - {""}))
    return {name: form.format(n) for name, n in zip(names, (n for n in count(1) if n not in numbers), strict=False)}


def _ranges(numbers: Iterable[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])]
    return ",".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


def _of_uuids(names: Names) -> Iterator[Private]:
    """Each digit becomes its rank among those that follow the same start, so a start matches what it matched."""
    uuids = names.found[UUID] | names.uuid_starts
    digits = {uuid.replace("-", "") for uuid in uuids}

    def alias_of(uuid: str) -> str:
        own = uuid.replace("-", "")
        ranks = (
            sorted({other[at] for other in digits if other[:at] == own[:at] and other[at:]}).index(own[at])
            for at in range(len(own))
        )
        return "".join(mark if mark == "-" else f"{next(ranks):x}" for mark in uuid)

    for uuid in sorted(uuids):
        alias = alias_of(uuid)
        forms = {uuid: alias, uuid[:8]: alias[:8]} if len(uuid) >= 8 else {}
        forms |= {text.replace("-", mark): own.replace("-", mark) for text, own in forms.items() for mark in ("", "_")}
        short = {f"{kind}-{uuid}": f"{kind}-{alias}" for kind in ("GPU", "MIG") if len(uuid) < 8}
        for text, own in forms.items():
            # One that is all but zeros may be another's alias, or be in a number, so it is not sought in the scan.
            plain = text.count("0") >= len(text) * 5 // 8
            yield Private(UUID, text, own, _follows_a_device if plain else None)
        yield from (Private(UUID, text, own, _is_a_sensor, any_case=False) for text, own in short.items())


def _is_a_sensor(before: str, after: str) -> bool:
    return before.rstrip("\"' ").endswith("sensor:")


def _follows_a_device(before: str, after: str) -> bool:
    return re.search(r"(gpu|mig)[-_]$|uuids?\W+$", before, re.IGNORECASE) is not None
