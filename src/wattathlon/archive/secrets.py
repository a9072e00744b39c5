"""Finding the passwords and tokens that a study's files may hold."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from wattathlon.archive.substitution import Keys, Private, key_of, spellings
from wattathlon.archive.vocabulary import NUMBER, is_ordinary
from wattathlon.errors import InputError
from wattathlon.files import read_head
from wattathlon.record.output import without_escapes
from wattathlon.record.secrets import SECRET_VARIABLE, SHORTEST_SECRET

REDACTED = "REDACTED"
"""It needs no quotes in YAML or in a shell."""
SECRET = "secret"

_NOT_A_MODELS = "".join(
    rf"(?<!{word}[-_ /])" for word in ("[bep]os", "pad", "unk", "sep", "cls", "mask", "per", "first", "next", "last")
)
NAME = (
    rf"(?:pass(?:word|wd|phrase)|secret|{_NOT_A_MODELS}(?<!/)token|community|credentials?"
    r"|(?:api|access|secret|private|account|license|auth|wandb|hf|openai|comet)[-_]?key"
    r"|(?-i:_KEY|_PWD?|PASS)|(?<=[?&])(?:key|sig(?:nature)?))"
)
VALUE = r"""(?:\\?"(?P<a>[^"\n]+?)\\?"|'(?P<b>[^'\n]+)'|(?P<c>[^\s"'`;&\\]+))"""
LEADS = (
    rf"""{NAME}\\?["']?[ \t]*(?:=|:(?=[ \t"'\\]))[ \t]*""",
    rf"(?<![\w-])--[\w-]{{0,30}}{NAME}[ \t]+",
    r"sshpass[ \t]+-p[ \t]*",
    r"wandb[ \t]+login(?:[ \t]+--(?:host[ \t]+)?\S+)*[ \t]+(?=[\"']?[\w-]{20})",
    r"(?:docker|podman|apptainer|singularity|enroot)\b.{0,40}?[ \t]login\b.{0,120}?[ \t](?-i:-p)[ \t]*",
    r"ipmitool\b.{0,120}?[ \t](?-i:-P)[ \t]*",
    r"snmp[a-z]+\b.{0,120}?[ \t](?-i:-[cAX])[ \t]*",
    r"""curl\b.{0,120}?[ \t](?:-u|--user)[ \t=]*["']?[\w.@-]+:""",
    r"""authorization\\?["']?[ \t]*[:=][ \t]*\\?["']?(?:bearer|basic|token)[ \t]+""",
)
"""What stands before a secret."""
ASSIGNMENTS = [re.compile(lead + VALUE, re.IGNORECASE) for lead in LEADS]
_SOUNDS = r"(?:pass[a-z]*|secret|token|community|credentials?|key(?<!\"key)|_pwd?|sig[a-z]*)"
HINTS = [re.compile(hint) for hint in (rf"{_SOUNDS}[\\\"' \t]*[=:]", rf"--[\w-]{{0,50}}{_SOUNDS}")]
HINTS += [re.compile(hint) for hint in ("sshpass", "wandb", "login", "ipmitool", "snmp", "curl", "authorization")]
"""For each of those, what a line in lower case must hold to be worth the search."""
IN_URL = re.compile(r"://(?:[^\s/:@]*:([^\s/]+)|(?:(?<=http://)|(?<=https://))([^\s/:@]{16,}))@")
BEARER = re.compile(r"[Bb]earer[ \t]+((?=[\w.~+/=-]*\d)[\w.~+/=-]{8,}|[\w.~+/=-]{20,})", re.ASCII)
SHAPES = re.compile(
    r"(?:hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|gl(?:pat-|sa_)[\w-]{20,}"
    r"|sk-(?<![A-Za-z]sk-)[\w-]{20,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35}|xox[abprs]-[\w-]{10,}|nvapi-[\w-]{20,}"
    r"|wandb_v1_\w{20,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})",
    re.ASCII,
)
PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----(.{1,20000}?)(?:-----END|\Z)", re.DOTALL)
NO_SECRET = re.compile(rf"[$<{{%(\[*-].*|true|false|none|null|{REDACTED}\W*|\W+", re.IGNORECASE | re.DOTALL)
SAID = re.compile(rf"(?:{'|'.join(LEADS)}|{NAME}(?:[ \t]+is)?[ \t]+|://[^\s/:@]*:|bearer )\\?[\"']?$", re.IGNORECASE)
SECRET_NAME = re.compile(rf"{NAME}$", re.IGNORECASE)
WHOLE_WORD = re.compile(rf"[\w-]*{NAME}=(.+)", re.IGNORECASE)
"""In one word of a command, the value may hold spaces and quotes."""
POINTS_TO_FILE = re.compile(rf"({NAME}|privacy)_file$", re.IGNORECASE)


class Secrets:
    """Is shown every text of a study, and then lists its secrets."""

    def __init__(self) -> None:
        self._found: dict[str, bool] = {}
        """Whether each is surely one, wherever it stands."""
        for name, value in os.environ.items():
            # The recorder's wider rule also takes `TOKENIZERS_PARALLELISM` and `MAX_TOKENS`.
            likely = SECRET_VARIABLE.search(name) and len(value) >= 8 and not is_ordinary(value)
            is_setting = value.lower() in ("0", "1", "true", "false") or (value[:1] == "/" and os.path.exists(value))
            if (likely or SECRET_NAME.search(name)) and not is_setting:
                self._add(value)

    def see(self, text: str, keys: Keys) -> None:
        key = key_of(keys)
        if key.endswith("_env"):
            self._add(os.environ.get(text, ""))
        elif POINTS_TO_FILE.search(key) and os.path.isabs(text) and os.path.isfile(text):
            with suppress(InputError):
                self._add(read_head(Path(text)))
        elif SECRET_NAME.search(key) and not NO_SECRET.fullmatch(text):
            self._add("" if key.endswith("_token") and NUMBER.fullmatch(text) else text)
        elif keys == ("command",) and (word := WHOLE_WORD.fullmatch(text)) and not NO_SECRET.fullmatch(word[1]):
            self._add("" if NUMBER.fullmatch(word[1]) else word[1])
        for seen in dict.fromkeys([text, without_escapes(text)]):
            self._search(f"{key} {seen}" if key.startswith("-") else seen)

    def privates(self) -> Iterator[Private]:
        for secret, sure in sorted(self._found.items()):
            anywhere = sure and len(secret) >= SHORTEST_SECRET and not is_ordinary(secret)
            for spelling in spellings(secret, REDACTED):
                yield Private(SECRET, spelling, REDACTED, None if anywhere else _is_said, any_case=False)

    def _search(self, text: str) -> None:
        lowered = text.lower()
        for hint, assignment in zip(HINTS, ASSIGNMENTS, strict=True):
            for line in lines_with(hint, text, lowered):
                for found in assignment.finditer(line):
                    self._assigned(found)
        for found in [*IN_URL.finditer(text), *BEARER.finditer(text)]:
            if not NO_SECRET.fullmatch(value := found[found.lastindex or 0]):
                self._add(value)
        for token in SHAPES.findall(text):
            self._add(token)
        for body in PRIVATE_KEY.findall(text):
            self._add("\n".join(re.findall(r"(?!\d+ )[A-Za-z0-9+/=]{20,}", body.replace("\\n", "\n"))))

    def _assigned(self, found: re.Match[str]) -> None:
        """Output speaks of a model's tokens too, and of a `password: incorrect`."""
        value = found["a"] or found["b"] or found["c"].rstrip(",)]}")
        lead = found[0][: found.start(found.lastgroup or 0) - found.start()].rstrip(" \t\\\"'")
        is_count = lead.startswith("token") and NUMBER.match(value) and not _looks_random(value)
        is_prose = lead.endswith(":") and (found["c"] or lead.startswith("token")) and not _looks_random(value)
        if not (NO_SECRET.fullmatch(value) or is_count or (is_prose and found["c"] and lead.startswith("token"))):
            self._add(value, sure=not is_prose and not value.startswith(("/", "~", "./")))

    def _add(self, value: str, sure: bool = True) -> None:
        for line in filter(None, map(str.strip, value.splitlines())):
            if line != REDACTED:
                self._found[line] = sure or self._found.get(line, False)


def lines_with(hint: re.Pattern[str], text: str, lowered: str) -> Iterator[str]:
    """A long log is searched in lower case for a plain word first, which is many times faster."""
    if len(lowered) != len(text):
        yield text
        return
    end = 0
    while found := hint.search(lowered, end):
        start, end = text.rfind("\n", 0, found.start()) + 1, text.find("\n", found.end()) + 1 or len(text)
        yield text[start:end]


def _looks_random(value: str) -> bool:
    mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]{2}|[a-f]\d+[a-f]", value)
    is_quantity = re.fullmatch(rf"{NUMBER.pattern}[a-z/]{{0,3}}", value)
    return not is_quantity and (len(value) >= 16 or (len(value) >= 8 and bool(mixed)))


def _is_said(before: str, after: str) -> bool:
    return bool(SAID.search(before)) and not re.match(r"[\w-]", after)
