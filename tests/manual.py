"""Follows the manual's pages as a reader would. docs/development.md says how their blocks are marked."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from helpers import ROOT, contents, write

NEEDS = ("# Needs hardware", "# Needs a site's system")
INSTALL = "<!-- Checked with the install -->"
FILE = re.compile(r"(?:Save this as|Change)\s+`([^`]+)`:$")
EXAMPLES = ("yaml", "csv")
"""A block of these languages that names no file is a fragment."""


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str
    before: str
    """The paragraph or comment that leads to it."""

    def commands(self):
        """Return the arguments of each of its `wattathlon` commands."""
        lines = self.text.replace("\\\n", " ").splitlines() if self.language == "sh" else []
        parts = [part for line in lines for part in line.split(" && ")]
        return [shlex.split(part, comments=True)[1:] for part in parts if part.startswith("wattathlon ")]


def blocks_of(page):
    before = ""
    for token in MarkdownIt().parse((ROOT / page).read_text(encoding="utf-8")):
        if token.type in ("fence", "code_block"):
            yield Block(f"{page}:{token.map[0] + 1}", token.info, token.content, before)
            before = ""
        elif token.type in ("inline", "html_block"):
            before = token.content.strip()


class Reader:
    def __init__(self, folder):
        self.folder, self.told = folder, {}
        self.pythons = {}
        """By command of `wattathlon`, another Python for it to run in."""
        self._packages = folder.parent / "packages"
        self._last = None
        folder.mkdir()

    def follow(self, *pages):
        for block in (block for page in pages for block in blocks_of(page)):
            if named := FILE.search(block.before):
                self._edit(self.folder / named[1], block)
            elif block.before == INSTALL:
                self._install(block)
            elif block.language == "text":
                self._find(block)
            elif block.language == "sh":
                if not block.text.startswith(NEEDS):
                    self._run(block)
            else:
                assert block.language in EXAMPLES, f"{block.place}: this block is neither run nor marked"

    def output_of(self, command):
        [told] = [told for text, told in self.told.items() if command in text]
        return told

    def _edit(self, path, block):
        text = block.text
        if block.language == "diff":
            lines = text.splitlines(keepends=True)
            old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
            assert path.read_text().count(old) == 1, f"{block.place}: {path} has no such lines"
            text = path.read_text().replace(old, new)
        write(path, text)

    def _install(self, block):
        """Stand in for pip, which needs a network, where the package is one that the page wrote."""
        assert re.match(r"make |pip install ", block.text), f"{block.place}: this installs nothing"
        if local := re.match(r"pip install \./(\S+)", block.text):
            source = self.folder / local[1]
            project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
            groups = project["entry-points"].items()
            points = [line for group, named in groups for line in (f"[{group}]", *map(" = ".join, named.items()))]
            write(self._packages / "own-1.dist-info" / "entry_points.txt", "\n".join(points))
            write(self._packages / "own-1.dist-info" / "METADATA", f"Name: {project['name']}\nVersion: 1\n")
            for module in source.glob("*.py"):
                write(self._packages / module.name, module.read_text())

    def _run(self, block):
        python = next((self.pythons[one[0]] for one in block.commands() if one[0] in self.pythons), None)
        script = f'wattathlon() {{ {shlex.quote(str(python))} -m wattathlon "$@"; }}\n' * bool(python) + block.text
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | {"PATH": path, "PYTHONPATH": str(self._packages)}
        recorded = self._recorded()
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(["sh", "-ec", script], cwd=self.folder, env=env, text=True, timeout=600, **streams)
        assert done.returncode == 0, f"{block.place}: {done.stdout}"
        assert "Traceback" not in done.stdout, f"{block.place}: {done.stdout}"
        assert recorded.items() <= self._recorded().items(), f"{block.place}: a recording was changed or lost"
        self.told[block.text], self._last = done.stdout, block

    def _recorded(self):
        return {(raw, name): data for raw in self.folder.glob("*/results/raw") for name, data in contents(raw).items()}

    def _find(self, block):
        shown, told = block.text, self.told[self._last.text]
        if "wattathlon record" in self._last.text:
            if "No power sensor" not in told:  # The page shows a host that has none.
                return
            shown, told = (re.sub(r"\d[\d,.]*", "0", text) for text in (shown, told))
        lines = [" ".join(line.split()) for line in told.splitlines()]
        for line in filter(None, (" ".join(line.split()) for line in shown.splitlines())):
            assert line in lines, f"{block.place}: it shows {line!r}, but the command prints:\n{told}"
