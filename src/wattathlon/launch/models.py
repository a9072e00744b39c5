"""Finding, checking and fetching pretrained models, so that a job reads them from a folder and needs no network."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from wattathlon.errors import InputError, WattathlonError, how_to_add
from wattathlon.files import expanded, parse_json, read_text, write_json
from wattathlon.launch.model_files import CONFIG, WEIGHTS_INDEX, check_config, lacking_weights
from wattathlon.record.format import Run
from wattathlon.study.plan import Plan
from wattathlon.workloads import workload_of
from wattathlon.workloads.base import Pretrained

COMMIT = re.compile(r"[0-9a-f]{40}")
TIMEOUT_S = 30


def wanted_by(runs: Iterable[Run]) -> list[Pretrained]:
    return list(dict.fromkeys(one for run in runs if (one := workload_of(run).pretrained())))


@dataclass(frozen=True)
class Located:
    folder: Path
    commit: str = ""
    """Empty for the user's own folder."""


class Models:
    def __init__(self, plan: Plan, study_folder: Path) -> None:
        self._homes = [plan.path.parent, study_folder]
        self._answers: dict[str, Any] = {}
        named = plan.study.model_cache
        self.cache = plan.path.parent / expanded(named) if named else None
        self.pins_path = plan.path.with_suffix(".models.json")

    def check(self, wanted: list[Pretrained]) -> list[str]:
        """Raise if a model cannot be had or does not suit its runs. Of one that is not here, read only the config."""
        notes = []
        for one in wanted:
            found = self._here(one)
            check_config(one, (found.folder if found else self._ask(one)[0].folder) / CONFIG)
            if not found:
                notes.append(f"{one.name} will be downloaded first. To run with no network: wattathlon prepare")
        return list(dict.fromkeys(notes))

    def fetch(self, wanted: Pretrained) -> Located:
        found = self._here(wanted)
        if found:
            return found
        from huggingface_hub import snapshot_download

        found, files = self._ask(wanted)
        with _explained(wanted):
            snapshot_download(wanted.name, revision=self._revision(wanted), cache_dir=self.cache, allow_patterns=files)
        if lacking := lacking_weights(found.folder):
            raise WattathlonError(f"model {wanted.name}: {lacking} did not arrive in {found.folder}. Try again.")
        return found

    def pin(self, commits: dict[str, str]) -> None:
        known = self._pins()
        if known | commits != known:
            write_json(self.pins_path, dict(sorted((known | commits).items())))

    def _pins(self) -> dict[str, str]:
        remedy = "Correct it, or delete it and run: wattathlon prepare"
        try:
            pins = parse_json(read_text(self.pins_path)) if self.pins_path.exists() else {}
        except json.JSONDecodeError as error:
            raise InputError(f"{self.pins_path}:{error.lineno}: not valid JSON. {remedy}") from None
        except ValueError:
            pins = None
        if not isinstance(pins, dict) or not all(COMMIT.fullmatch(str(commit)) for commit in pins.values()):
            raise InputError(f"{self.pins_path}: expected a commit's 40 digits for each model. {remedy}")
        return pins

    def named(self, wanted: Pretrained) -> dict[str, str]:
        """Say which model the far side is to find for itself."""
        return {"name": wanted.name, "revision": self._revision(wanted), "code": "*.py" if wanted.trusted else ""}

    def _revision(self, wanted: Pretrained) -> str:
        return self._pins().get(wanted.key, wanted.revision)

    def _here(self, wanted: Pretrained) -> Located | None:
        places = [home / expanded(wanted.name) for home in self._homes]
        own = next((place for place in places if os.path.isdir(place)), None)
        if own:
            return _own_folder(wanted, own)
        if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", wanted.name, re.ASCII):
            tried = " or ".join(dict.fromkeys(os.path.abspath(place) for place in places))
            raise InputError(f"model {wanted.name}: there is no folder {tried}. Correct it, or write owner/name.")
        if find_spec("huggingface_hub") is None:
            remedy = how_to_add("workloads")
            raise InputError(f"model {wanted.name}: fetching it needs huggingface_hub. {remedy}")
        from huggingface_hub import try_to_load_from_cache

        with _explained(wanted):
            config = try_to_load_from_cache(wanted.name, CONFIG, self.cache, self._revision(wanted))
        if not isinstance(config, str):
            return None
        folder = Path(config).parent.absolute()
        lacks_code = wanted.trusted and "auto_map" in read_text(Path(config)) and not any(folder.glob("*.py"))
        return None if lacks_code or lacking_weights(folder) else Located(folder, folder.name)

    def _ask(self, wanted: Pretrained) -> tuple[Located, list[str]]:
        """Fetch the config, which a gated model refuses too. Return where the model will be, and its files."""
        from huggingface_hub import HfApi, hf_hub_download

        revision = self._revision(wanted)
        with _explained(wanted):
            if wanted.key not in self._answers:
                info = HfApi().model_info(wanted.name, revision=revision, timeout=TIMEOUT_S)
                config = hf_hub_download(wanted.name, CONFIG, revision=info.sha, cache_dir=self.cache)
                self._answers[wanted.key] = (Path(config).parent, [file.rfilename for file in info.siblings or []])
        folder, names = self._answers[wanted.key]
        weights = [name for name in names if re.fullmatch(r"model[^/]*\.safetensors", name)]
        if not weights:
            raise InputError(f"model {wanted.name}: it has no safetensors weights. Name a revision or copy that has.")
        code = [name for name in names if wanted.trusted and name.endswith(".py")]
        return Located(folder.absolute(), folder.name), [CONFIG, WEIGHTS_INDEX, *weights, *code]


def _own_folder(wanted: Pretrained, folder: Path) -> Located:
    if wanted.revision != "main":
        raise InputError(f"model {wanted.name}: a folder has no revision. Remove `revision`.")
    if lacking := CONFIG if not (folder / CONFIG).is_file() else lacking_weights(folder):
        raise InputError(f"model {wanted.name}: {folder} has no {lacking}. Name a folder that save_pretrained wrote.")
    return Located(folder.absolute())


@contextmanager
def _explained(wanted: Pretrained) -> Iterator[None]:
    """Say why the hub refused in our own words. Its own may quote a request."""
    from huggingface_hub import errors

    place = f"model {wanted.name}"
    log_in = "log in with `hf auth login`, or set HF_TOKEN"
    try:
        yield
    except errors.GatedRepoError:
        raise InputError(f"{place}: it is gated. Accept its terms on its Hugging Face page, then {log_in}.") from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{place}: it has no revision {wanted.revision!r}. Name a branch, tag or commit.") from None
    except errors.RemoteEntryNotFoundError:
        raise InputError(f"{place}: it has no {CONFIG}, so transformers cannot run it. Name another.") from None
    except errors.HFValidationError:
        raise InputError(f"{place}: this is no folder, and no name on Hugging Face. Write owner/name.") from None
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            cause = "it is no folder, and Hugging Face has no such model or hides it"
            raise InputError(f"{place}: {cause}. Check the name. For a private one, {log_in}.") from None
        if isinstance(error, OSError) and error.filename:
            raise WattathlonError(f"{place}: {error.filename}: {error.strerror}. Name another `model_cache`.") from None
        cause = f"it is not in the cache, and Hugging Face is out of reach ({status or type(error).__name__})"
        raise InputError(f"{place}: {cause}. Where there is a network, run: wattathlon prepare") from None
