"""What one invocation of the workflow is asked to do."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from wattathlon.errors import InputError, suggest
from wattathlon.host.lock import locked
from wattathlon.launch import local, logs
from wattathlon.launch.shipping import files_to_send, unsent_files
from wattathlon.pipeline.site import with_telemetry
from wattathlon.record.format import Run
from wattathlon.study.again import Attempts, asked_again
from wattathlon.study.datasets import DATA_VARIABLE
from wattathlon.study.ledger import Ledger
from wattathlon.study.plan import Job, Plan, load_plan
from wattathlon.study.progress import pending_runs
from wattathlon.study.subset import with_parameters

REQUEST_VARIABLE = "WATTATHLON_REQUEST"
DEFAULT_STUDY = Path("config/config.yaml")
RESULTS = Path("results")
RAW = RESULTS / "raw"
CACHE = RESULTS / "cache"
LOCK = Path(".snakemake/wattathlon.lock")
"""Held by the one command that may change a study folder."""
CONFIG_KEYS = ("study", "platform", "benchmark", "parameter", "retry_failed", "measure_again", "pull_again", "data")


class Request(BaseModel):
    study: Path
    platforms: list[str] = []
    benchmarks: list[str] = []
    parameters: list[str] = []
    """Conditions such as `batch_size=8,16`."""
    retry_failed: bool = False
    measure_again: bool = False
    pull_again: bool = False
    data: Path | None = None
    """A local folder to take datasets from."""
    error_file: Path | None = None
    """Set by `wattathlon run`, which checks and sums up by itself. A job leaves its error message here."""

    @classmethod
    def of_snakemake(cls, config: Mapping[str, Any], config_files: Sequence[Any]) -> "Request":
        if REQUEST_VARIABLE in os.environ:
            if config:
                raise InputError("--config: `wattathlon run` has options of its own for this. See its --help.")
            return cls.model_validate_json(os.environ.pop(REQUEST_VARIABLE))
        for key in [] if config_files else config:
            if key not in CONFIG_KEYS:
                raise InputError(f"--config {key}: unknown key. {suggest(key, CONFIG_KEYS)}")

        def names(key: str) -> list[str]:
            given = config.get(key, [])
            return [str(name) for name in (given if isinstance(given, list) else [given])]

        def is_set(key: str) -> bool:
            return str(config.get(key)).lower() in ("true", "1", "yes")

        return cls(
            study=config.get("study", config_files[-1] if config_files else DEFAULT_STUDY),
            platforms=names("platform"),
            benchmarks=names("benchmark"),
            parameters=names("parameter"),
            retry_failed=is_set("retry_failed"),
            measure_again=is_set("measure_again"),
            pull_again=is_set("pull_again"),
            data=data_folder(config.get("data")),
        )

    def select(self, plan: Plan) -> list[Job]:
        return with_parameters(plan.select(self.platforms, self.benchmarks), self.parameters)


def folder_lock(folder: Path) -> AbstractContextManager[None]:
    try:
        (folder / LOCK).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Name a study folder that you can write to.") from None
    return locked(folder / LOCK, exclusive=True, waiting=f"Waiting for another `wattathlon run` in {folder}.")


def data_folder(given: object = None) -> Path | None:
    named = given or os.environ.get(DATA_VARIABLE)
    return Path(os.path.expanduser(str(named))).absolute() if named else None


@dataclass(frozen=True)
class Work:
    """A request, held against the study and what has been recorded."""

    plan: Plan
    ledger: Ledger
    selected: list[Job]
    pending: list[tuple[Job, list[Run]]]
    again: Attempts = field(default_factory=dict)

    @classmethod
    def of(cls, request: Request, folder: Path) -> "Work":
        if not os.path.exists(request.study):
            remedy = "Name one with --study, or write the default one with: wattathlon init DIR"
            raise InputError(f"{request.study}: there is no such study file. {remedy}")
        ledger = Ledger(folder / RAW)
        plan = load_plan(request.study, folder, ledger, request.platforms)
        selected = request.select(plan)
        again = asked_again(selected, ledger, folder / RAW) if request.measure_again else {}
        pending = [(job, runs) for job in selected if (runs := pending_runs(job, ledger, request.retry_failed, again))]
        return cls(plan, ledger, selected, pending, again)

    def check(self, folder: Path) -> list[str]:
        """Raise if a pending run cannot be measured or imported. Return what the user should know first."""
        messages: list[str] = []
        found: local.Found = {}
        for name in with_telemetry(self.plan, self.selected):
            from wattathlon.site.fetching import check_secrets, check_telemetry

            check_telemetry(self.plan.platforms[name], self.plan.platform_paths[name])
            if any(job.platform == name and not job.logs for job, _ in self.pending):
                check_secrets(self.plan.platforms[name], self.plan.platform_paths[name])
        for job, runs in self.pending:
            if job.logs:
                logs.check(self.plan, job, runs)
            elif (platform := self.plan.platforms[job.platform]).is_afar:
                path = self.plan.platform_paths[job.platform]
                files_to_send(platform, path, folder)
                messages += [
                    f"{path}: {job.benchmark} names {name!r}, which is not sent. If it is needed, add it to `send`."
                    for name in unsent_files(platform, runs, folder)
                ]
            else:
                messages += local.check(self.plan, job, runs, folder, found)
        return list(dict.fromkeys(messages))
