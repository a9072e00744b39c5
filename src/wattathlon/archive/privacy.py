"""Making a staged study fit to publish."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from wattathlon.archive.anonymising import HIDDEN_ALIAS, Aliases, hidden, names_here
from wattathlon.archive.clean_copy import CONFIG, CleanCopy, files_of, how_read
from wattathlon.archive.cropping import crop_telemetry
from wattathlon.archive.privacy_checks import refuse_leftovers, refuse_other_results
from wattathlon.archive.private_names import ACCOUNT, HOST, SERIAL, USER, Names
from wattathlon.archive.rewriting import Opaque, edited_json, rewritten, texts_in
from wattathlon.archive.secrets import SECRET, Secrets
from wattathlon.archive.substitution import Keys, Private, Substitution
from wattathlon.archive.vocabulary import is_ordinary
from wattathlon.archive.wildcards import mended_wildcards
from wattathlon.pipeline.request import RAW
from wattathlon.readers import gc_monitor, hl_smi, read_stored, stored_log
from wattathlon.readers.recording import Recording
from wattathlon.record.format import find_recordings, read_header
from wattathlon.study.plan import Plan

SHORT = 100
SERIAL_AS_SENSOR = ("graphcore", "hlml", gc_monitor.FORMAT, hl_smi.FORMAT)


def make_public(staged: Path, plan: Plan, anonymise: bool, hide: list[str], earlier: Sequence[str] = ()) -> list[str]:
    """Rewrite config/ and results/raw of a staged study. Return sentences on what was done, now and `earlier`."""
    list(hidden(hide))  # A text that cannot be hidden is refused before the long part.
    notes = crop_telemetry(staged / RAW, plan)
    survey = Survey(staged, plan, anonymise, wants_meters=bool(anonymise or hide))
    names = list(Aliases(survey.names, names_here()).privates()) if anonymise else []
    private = Substitution([*survey.secrets.privates(), *names, *hidden(hide, survey.hidden_numbers)])
    edit = private.extended(mended_wildcards(plan, survey.sensors, survey.sources, private))
    with tempfile.TemporaryDirectory(prefix=".clean-", dir=staged) as scratch:
        copy = CleanCopy(staged, Path(scratch), plan, edit, anonymous=bool(anonymise or hide))
        copy.write()
        refuse_leftovers(copy.copy, private)
        if copy.changed or copy.left_out:
            refuse_other_results(staged, copy.copy)
            for top in (top for top in (CONFIG, RAW) if (copy.copy / top).exists()):
                shutil.rmtree(staged / top)
                (copy.copy / top).rename(staged / top)
    notes += _notes(copy, names, bool(hide))
    return list(dict.fromkeys([*(text if text in notes else private(text) for text in earlier), *notes]))


class Survey:
    """One reading of everything in a staged study."""

    def __init__(self, staged: Path, plan: Plan, anonymise: bool, wants_meters: bool) -> None:
        self.secrets, self.names = Secrets(), Names()
        self.sensors: set[str] = set()
        self.sources: set[str] = set()
        self.hidden_numbers: set[int] = set()
        self._seen: set[tuple[str, Keys, bool]] = set()
        self._wants_names = anonymise
        for platform in plan.known_platforms.values():
            edited_json(platform.model_dump(mode="json", exclude_unset=True), self._see)
        headers = {folder: read_header(folder) for folder in find_recordings(staged / RAW)}
        # What was fetched or simulated names nobody's private host.
        public = {f for f, header in headers.items() if header["platform"] in plan.supplies}
        for path in files_of(staged):
            self._wants_names = anonymise and path.parent.parent not in public
            self._see_file(path, path.relative_to(staged))
        for folder, header in headers.items() if wants_meters else []:
            self._wants_names = anonymise and folder not in public
            if header["kind"] == "live":
                self._see_meters(read_stored(folder))
            else:
                self._see_meters(stored_log(folder, header).read(*how_read(header, plan)))
                self.sources.add(header["log"]["source"])

    def _see(self, text: str, keys: Keys) -> str:
        if (text, keys, self._wants_names) not in self._seen:
            self.secrets.see(text, keys)
            self.hidden_numbers.update(map(int, HIDDEN_ALIAS.findall(text)))
            if self._wants_names:
                self.names.see(text, keys)
            if len(text) < SHORT:
                self._seen.add((text, keys, self._wants_names))
        self.sensors.update([text] if keys[-2:] == ("meters", "sensor") else [])
        return text

    def _see_file(self, path: Path, name: Path) -> None:
        self._see(name.as_posix(), ())
        try:
            rewritten(path, self._see)
        except Opaque:
            with suppress(Opaque):
                for text in texts_in(path):
                    self._see(text, ())

    def _see_meters(self, recording: Recording) -> None:
        """A reader knows better than a search which of a log's words are hosts and devices."""
        edited_json({"meters": list(map(asdict, recording.meters)), "environment": recording.environment}, self._see)
        for meter in recording.meters if self._wants_names else []:
            if {meter.source, recording.format} & {*SERIAL_AS_SENSOR} and not is_ordinary(meter.sensor):
                self.names.add(SERIAL, meter.sensor)


def _notes(copy: CleanCopy, names: list[Private], hides: bool) -> list[str]:
    used = copy.edit.used
    said = {
        "Passwords and tokens that were found are replaced by REDACTED.": any(one.kind == SECRET for one in used),
        "Host names, addresses, user names, accounts, home paths, serial numbers and device UUIDs are replaced by "
        "numbered aliases, such as host-1.": names,
        "Some of those names are also ordinary words or numbers, and are replaced only where they stand as a name.": (
            any(one.context and one.kind in (HOST, USER, ACCOUNT) for one in used)
        ),
        "Texts that the authors chose to hide are replaced by hidden-1, and so on.": hides,
        f"{copy.made_plain} imported log(s) could not be cleaned as they were, and are stored as their readings and "
        "phases in plain form.": copy.made_plain,
        f"Files that could not be searched for private text are left out: {', '.join(copy.left_out)}.": copy.left_out,
    }
    return [text for text, holds in said.items() if holds]
