"""Finding the hosts, users, homes, accounts and device identities that a study's files name."""

import csv
import ipaddress
import re
from collections import defaultdict

from wattathlon.archive.secrets import lines_with
from wattathlon.archive.substitution import Keys, key_of
from wattathlon.archive.vocabulary import is_ordinary
from wattathlon.readers.sacct_table import nodes_of
from wattathlon.study.publication import Publication

HOST, USER, ACCOUNT, SERIAL, HOME, UUID = "host name", "user name", "account", "serial number", "home path", "UUID"
KEYS = {
    HOST: r"host_?(?:name)?s?|node_?(?:name|list)s?|nodes|addr(?:ess)?|instance|proxyjump|hostkeyalias|ssh",
    USER: r"user_?(?:name)?|logname",
    ACCOUNT: r"account",
    SERIAL: r"(?:serial(?:[ _]?(?:number|no))?|uuid)s?",
}
"""How the keys end whose values are of each kind."""
NAMING_KEYS = ("host", "hosts", "support_hosts", "hostname", "address", "instance", "ssh", "user", "account")
NO_VALUE = ("null", "~", "true", "false")
PUBLISHED = {*Publication.model_fields, "credit", "credits", "packages"}
PUBLIC_DOMAINS = """
    amd.com anthropic.com arxiv.org cerebras.ai cerebras.net creativecommons.org dmtf.org doi.org github.com github.io
    githubusercontent.com graphcore.ai habana.ai hf.co huggingface.co intel.com microsoft.com mlcommons.org nvidia.com
    openai.com openxmlformats.org orcid.org purl.org python.org pytorch.org readthedocs.io schedmd.com spdx.org w3.org
    zenodo.org
""".split()  # noqa: SIM905
PUBLIC_ENDINGS = tuple(f".{domain}" for domain in PUBLIC_DOMAINS)
TOP_LEVEL = (
    "com|org|net|edu|gov|mil|int|io|ai|cloud|local|localdomain|internal|lan|cluster|example|test|invalid"
    "|at|au|be|br|ca|ch|cn|cz|de|dk|es|eu|fi|fr|gr|hk|ie|il|in|it|jp|kr|lu|nl|no|nz|pl|ru|sa|se|sg|tw|uk|us|za"
)

WORD = r"[\w.@:-]*\w(?:\[[\d,-]+\][\w.-]*)?"
KEYED = {kind: re.compile(rf"(?:^|[-._])(?:{keys})$", re.IGNORECASE) for kind, keys in KEYS.items()}
STATED = {
    kind: re.compile(
        rf"""(?<![^\W_])(?:{keys})\\?["']?[ \t]*(=|:[ \t])?[ \t:]*(\\?["'])?((?:{WORD},)*{WORD})(?(2)\\?["'])""",
        re.IGNORECASE,
    )
    for kind, keys in KEYS.items()
}
HINT = re.compile(r"host|node|addr|instance|proxyjump|ssh|user|logname|account|serial|uuid")
URL_HOST = re.compile(r"://(?:([\w.-]+)(?::[^\s/]*)?@)?(\[[\da-fA-F:]+\]|[A-Za-z\d][\w.-]*)(?![\w.-]*[{$])")
LOGIN = re.compile(r"(?<![\w.-])([A-Za-z_][\w.-]*)@([A-Za-z\d][\w.-]*)")
QUALIFIED = re.compile(rf"(?<![\w.-])((?:[a-z\d][a-z\d-]*\.)+(?:{TOP_LEVEL}))(?![a-z\d-])")
HAS_DOMAIN = re.compile(rf"\.(?:{TOP_LEVEL})\b")
IPV4 = re.compile(
    r"(?<![\w.-])(?<!==)(?<!version )(?<!version: )(?:10|2[5-9]|[3-9]\d|[12]\d\d)(?:\.\d{1,3}){3}(?!\.?\w)"
)
NODE_LIST = re.compile(r"(?<![\w-])[A-Za-z][\w-]*(?:\[\d[\d,-]*\][\w-]*)+")
HOME_PATH = re.compile(r"/(?:home|Users)/([A-Za-z_][\w-]*(?:\.[\w-]+)?)")
DEVICE_UUID = re.compile(r"(?:GPU|MIG)[-_]([\da-f]{8}(?:[-_]?[\da-f]{4,})*)(?![^\W_])", re.IGNORECASE)
HEX = re.compile(r"(?:(?:GPU|MIG)-)?([\da-f]{8}[\da-f-]{8,})", re.IGNORECASE)
UUID_START = re.compile(r"(?:GPU|MIG)-([\da-f][\da-f-]*)\*?")
HEADER_LINES = 20


class Names:
    """Is shown every text of a study, and keeps what is, or may turn out to be, a private name."""

    def __init__(self) -> None:
        self.found: dict[str, set[str]] = defaultdict(set)
        self.linked: set[str] = set()
        """Hosts that only a link in a log names. The first part of such a name may be any word."""
        self.qualified: set[str] = set()
        self.node_lists: set[str] = set()
        self.logins: set[tuple[str, str]] = set()
        self.uuid_starts: set[str] = set()

    def see(self, text: str, keys: Keys) -> None:
        if PUBLISHED & set(keys):
            return
        key = key_of(keys)
        kind = kind_of(key) or (SERIAL if re.search("serial(?!i[sz])|uuid", " ".join(keys), re.IGNORECASE) else None)
        if kind:
            # `nodes` may be a count, and `each_host` is a switch.
            if not is_ordinary(text) or (key.lower() in NAMING_KEYS and text.lower() not in NO_VALUE):
                self.add(kind, text)
        elif key == "home" and text.startswith("/"):
            self.found[HOME].add(text.rstrip("/"))
        elif key.lower() == "proxycommand":
            self.add(HOST, ",".join(w for w in text.split()[1:] if re.fullmatch(r"\w[\w.@-]+", w) and not w.isdigit()))
        elif keys == ("server",) and re.fullmatch(r"[\w-]+[.:][\w.:-]+", text):
            self.add(HOST, text)
        elif key == "sensor" and (start := UUID_START.fullmatch(text)):
            self.uuid_starts.add(start[1])
        self._search(text, stated=bool(keys), version="version" in key.lower())

    def add(self, kind: str, text: str) -> None:
        text = text.strip()
        if kind == HOST and "://" not in text:
            for item in re.findall(r"(?:[^,/\s\[]|\[[^\]]*\])+", text):
                self._add_host(item)
        elif kind == SERIAL and "; " in text:
            for one in text.split("; "):
                self.add(kind, one)
        elif kind == SERIAL and (uuid := HEX.fullmatch(text)) and not text.isdecimal():
            self.found[UUID].add(uuid[1].lower())
        elif kind == SERIAL and len(text) >= 4 and re.search(r"[1-9]", text):
            self.found[SERIAL].add(text)
        elif kind in (USER, ACCOUNT) and re.fullmatch(r"\w[\w.@\\-]*", text):
            self.found[kind].add(text)

    def _add_host(self, item: str) -> None:
        user, _, host = item.rpartition("@")
        self.add(USER, user)
        host = re.sub(r"^\[(.*:.*)\](?::\d+)?$|^([^:]*):\d+$", r"\1\2", host).rstrip(".")
        if NODE_LIST.fullmatch(host):
            self.node_lists.add(host)
        for name in nodes_of(host) if NODE_LIST.fullmatch(host) else [host]:
            if is_private_host(name):
                self.found[HOST].add(name.lower())

    def _search(self, text: str, stated: bool, version: bool) -> None:
        lowered = text.lower()
        for line in lines_with(HINT, text, lowered):
            for kind, pattern in STATED.items():
                for sign, quote, value in pattern.findall(line):
                    # `host: unreachable` is prose.
                    is_name = quote or sign == "=" or re.search(r"\d|\.\w", value) or (sign and kind == SERIAL)
                    if (sign or quote) and is_name and not is_ordinary(value) and not is_quantity(kind, value):
                        self.add(kind, value)
        for user, host in URL_HOST.findall(text):
            self.add(USER, user)
            if is_private_host(name := host.strip("[].").lower()):
                (self.found[HOST] if stated else self.linked).add(name)
        self.found[USER] |= {name for name in HOME_PATH.findall(text) if not is_ordinary(name)}
        self.found[UUID] |= {uuid.lower().replace("_", "-") for uuid in DEVICE_UUID.findall(text)}
        for line in lines_with(HAS_DOMAIN, lowered, lowered):
            self.qualified.update(QUALIFIED.findall(line))
        for line in lines_with(re.compile(r"@|\[\d|\.\d{1,3}\.\d{1,3}\.\d"), text, text):
            self.logins.update(LOGIN.findall(line))
            self.node_lists.update(NODE_LIST.findall(line))
            self.found[HOST] |= {one for one in IPV4.findall(line) if not version and is_address(one)}
        if not stated and len(lines := text.splitlines()) > 1:
            self._search_columns(lines)

    def _search_columns(self, lines: list[str]) -> None:
        for number, line in enumerate(lines[:HEADER_LINES]):
            mark = max(",;|\t", key=line.count)
            kinds = [kind_of(cell.strip(' "\ufeff#')) if len(cell) < 24 else None for cell in line.split(mark)]
            if len(kinds) > 1 and any(kinds):
                rows = csv.reader((one[:100_000] for one in lines[number + 1 :]), delimiter=mark)
                cells = {p for row in rows if len(row) == len(kinds) for p in zip(kinds, row, strict=True) if p[0]}
                for kind, cell in ((str(kind), cell.strip()) for kind, cell in cells):
                    if re.fullmatch(rf"(?:{WORD},)*{WORD}", cell) and not (
                        is_ordinary(cell) or is_quantity(kind, cell)
                    ):
                        self.add(kind, cell)
                return


def kind_of(key: str) -> str | None:
    return next((kind for kind, pattern in KEYED.items() if pattern.search(key)), None)


def is_quantity(kind: str, text: str) -> bool:
    """`user: 0m1.2s`, `address=0x7f00` and `host: 12GB` name nobody."""
    return kind != SERIAL and text[0].isdigit() and not is_address(text.partition(":")[0])


def is_address(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return not (address.is_loopback or address.is_unspecified or text.startswith("255."))


def is_private_host(name: str) -> bool:
    if ":" in name or re.fullmatch(r"\d+(\.\d+)+", name):
        return is_address(name)
    is_public = f".{name.lower()}".endswith(PUBLIC_ENDINGS)
    return bool(re.fullmatch(r"\w[\w.-]*", name)) and not is_public and name.lower().partition(".")[0] != "localhost"
