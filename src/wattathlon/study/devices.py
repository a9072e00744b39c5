"""Asking PyTorch, in another process, which device a platform's `device` stands for."""

import json
import os
import subprocess
from importlib.util import find_spec

from wattathlon.errors import InputError, WattathlonError
from wattathlon.record.live import module_command

# Importing PyTorch takes seconds, so Snakemake and its jobs inherit the answers.
ANSWERS_VARIABLE = "WATTATHLON_DEVICES"


def probe(device: str) -> tuple[str, str | None]:
    """Return the device's name and, for an NVIDIA or AMD GPU, its UUID."""
    if device == "cpu" or find_spec("torch") is None:
        return ("cpu" if device == "auto" else device), None
    answers = json.loads(os.environ.get(ANSWERS_VARIABLE, "{}"))
    if device not in answers:
        answer = _ask(device)
        answers |= {device: answer, answer["name"]: answer}
        os.environ[ANSWERS_VARIABLE] = json.dumps(answers)
    return answers[device]["name"], answers[device]["uuid"]


def _ask(device: str) -> dict[str, str]:
    done = subprocess.run(module_command("wattathlon.workloads.device", device), capture_output=True, text=True)
    if done.returncode != 0:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise WattathlonError(f"PyTorch failed while looking for the device {device!r}: {last_line}")
    answer: dict[str, str] = json.loads(done.stdout)
    if "error" in answer:
        raise InputError(answer["error"])
    return answer
