"""Replacing private texts, each as widely as is safe for what stands around it."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from urllib.parse import quote, quote_plus

from wattathlon.archive.vocabulary import is_ordinary, may_be_inside_a_word

Keys = tuple[str, ...]
"""Where a value lies in a JSON or YAML file. Free text has none."""
Edit = Callable[[str, Keys], str]
Context = Callable[[str, str], object]
"""Tells from the line before and after an ordinary word whether it stands there as a name."""

COLUMN_KEYS = {"columns", "units", "other_columns", "phase_columns"}
"""Under these, `host` or `token` is a meter's name or a column's, and says nothing about its value."""
CONTEXT_CHARACTERS = 200
SHORTEST_INSIDE_A_WORD = 6
# A word also begins after an escaped line break, a percent code or a terminal's colour code.
WORD_START = r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=[\d\[]m))"
WORD_END = r"(?![^\W_])"


@dataclass(frozen=True)
class Private:
    kind: str
    """What to call it in a message, which never shows the text."""
    text: str
    alias: str
    context: Context | None = None
    """If given, it is replaced only there."""
    any_case: bool = True
    shortest_inside: int = SHORTEST_INSIDE_A_WORD

    def pattern(self) -> str:
        text = f"(?i:{re.escape(self.text)})" if self.any_case else re.escape(self.text)
        if re.fullmatch(r"[\d.]+", self.text):
            return rf"{WORD_START}(?<!\d\.){text}(?!\.\d){WORD_END}"
        if self.text.startswith("/"):
            return rf"(?:(?<![\w.-])|(?<=\\[nrt])|(?<=[\d\[]m)|(?<=-[A-Za-z])){text}(?![\w-])"
        if self.context or len(self.text) < self.shortest_inside or may_be_inside_a_word(self.text):
            return WORD_START + text + WORD_END
        return text + (r"(?!\d)" if self.kind == "host name" and self.text[-1].isdigit() else "")


def key_of(keys: Keys) -> str:
    return keys[-1] if keys and COLUMN_KEYS.isdisjoint(keys[-2:-1]) else ""


def spellings(text: str, alias: str) -> dict[str, str]:
    """Return a text as URLs, JSON and Windows files have it, each with its alias as they would."""
    try:
        escaped = [quote(text), quote(text, safe=""), quote_plus(text), json.dumps(text)[1:-1]]
        escaped.append(text.encode("cp1252").decode(errors="surrogateescape"))
    except UnicodeEncodeError:
        escaped = [json.dumps(text)[1:-1], quote(text, safe="", errors="surrogateescape")]
    found = dict.fromkeys(escaped, alias)
    if "/" in text:
        found |= {text.replace("/", slash): alias.replace("/", slash) for slash in ("\\/", "%2F")}
    return found | {text: alias}


def name_spellings(text: str, alias: str) -> dict[str, str]:
    """Readers join a name's words with `_`, and file names with `-`."""
    joined = {re.sub(r"[-_. ]", mark, text): re.sub(r"[-_. ]", mark, alias) for mark in "_-"}
    if re.fullmatch(r"[\d._-]+", text) and text.count(".") != 3:
        joined = {}
    return {one: other for one, other in joined.items() if not is_ordinary(one)} | spellings(text, alias)


class Substitution:
    """Replaces all its texts in one pass, the longest first, so that no alias is replaced in turn."""

    def __init__(self, privates: Iterable[Private], used: set[Private] | None = None) -> None:
        self.used = set() if used is None else used
        ranked = sorted(privates, key=lambda one: (-len(one.text), one.text, one.context is not None))
        self.privates = list(dict.fromkeys(ranked))
        self._lowered = [one.text.lower() for one in self.privates]
        self._compiled = cache(self._compile)
        self._short = lru_cache(maxsize=1 << 16)(self._replace)

    def __call__(self, text: str, keys: Keys = ()) -> str:
        return (self._short if len(text) < CONTEXT_CHARACTERS else self._replace)(text, key_of(keys))

    def extended(self, more: Iterable[Private]) -> "Substitution":
        return Substitution([*self.privates, *more], self.used)

    def first_in(self, text: str) -> Private | None:
        """Return a private text that should be nowhere, and is in this one."""
        present = [self.privates[index] for index in self._present(text)]
        return next((one for one in present if not one.context and re.search(one.pattern(), text)), None)

    def _present(self, text: str) -> tuple[int, ...]:
        lowered = text.lower()
        return tuple(index for index, one in enumerate(self._lowered) if one in lowered)

    def _compile(self, indices: tuple[int, ...]) -> re.Pattern[str]:
        # The look ahead spares trying every text at every place.
        firsts = {mark for index in indices for mark in (self.privates[index].text[0], self._lowered[index][0])}
        texts = "|".join(f"({self.privates[index].pattern()})" for index in indices)
        return re.compile(f"(?=(?i:[{re.escape(''.join(sorted(firsts)))}]))(?:{texts})")

    def _replace(self, text: str, key: str) -> str:
        indices = self._present(text)
        lead = f"{key} " if key.startswith("-") else f"{key}: " if key else ""

        def alias(found: re.Match[str]) -> str:
            first = (found.lastindex or 1) - 1
            if not (longest := self.privates[indices[first]]).context:
                self.used.add(longest)
                return longest.alias
            before = (lead + text[max(found.start() - CONTEXT_CHARACTERS, 0) : found.start()]).rpartition("\n")[2]
            after = text[found.end() : found.end() + CONTEXT_CHARACTERS].partition("\n")[0]
            # One word may be a host's name and a user's.
            alike = [self.privates[index] for index in indices[first:] if self._lowered[index] == found[0].lower()]
            for one in alike:
                if not one.context or one.context(before, after):
                    self.used.add(one)
                    return one.alias
            return found[0]

        return self._compiled(indices).sub(alias, text) if indices else text
