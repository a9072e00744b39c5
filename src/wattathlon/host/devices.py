"""Asking PyTorch, in another process, which device a platform's `device` stands for."""

from __future__ import annotations

import json
import os
import subprocess
from importlib.util import find_spec
from typing import Any

from wattathlon.errors import InputError, WattathlonError
from wattathlon.record.live import module_command

# Importing PyTorch takes seconds, so Snakemake and its jobs inherit the answers.
ANSWERS_VARIABLE = "WATTATHLON_DEVICES"


def probe(device: str) -> tuple[str, str | None]:
    """Return the device's name and, where its meters use one, its UUID."""
    answer = _answer(device)
    return answer["name"], answer["uuid"]


def count_of(device: str) -> int | None:
    """Count the accelerators of its kind that this process may use."""
    return _answer(device).get("count")


def _answer(device: str) -> dict[str, Any]:
    if device == "cpu" or find_spec("torch") is None:
        return {"name": "cpu" if device == "auto" else device, "uuid": None}
    answers: dict[str, dict[str, Any]] = json.loads(os.environ.get(ANSWERS_VARIABLE, "{}"))
    if device not in answers:
        answer = _ask(device)
        answers.update({device: answer, answer["name"]: answer})
        os.environ[ANSWERS_VARIABLE] = json.dumps(answers)
    return answers[device]


def _ask(device: str) -> dict[str, Any]:
    command = module_command("wattathlon.workloads.device", device)
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise WattathlonError(f"PyTorch failed while looking for the device {device!r}: {last_line}")
    answer: dict[str, Any] = json.loads(done.stdout)
    if "error" in answer:
        raise InputError(answer["error"])
    return answer
