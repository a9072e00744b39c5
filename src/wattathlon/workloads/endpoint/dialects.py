"""How OpenAI-style servers differ: what they must be asked, and where they state their own timings."""

from __future__ import annotations

import json
import os
from typing import Any, Iterator, Literal, Mapping

Engine = Literal["generic", "vllm", "llama.cpp", "transformers", "cerebras", "groq", "sambanova", "openai"]
Api = Literal["chat", "completions"]

PATHS = {"chat": "/chat/completions", "completions": "/completions"}
HOSTED = ("cerebras", "groq", "sambanova", "openai")
RESERVED_FIELDS = {"model", "messages", "prompt", "stream", "max_tokens", "max_completion_tokens", "n", "best_of"}
"""They decide what is measured and paid for, so `request_fields` may not set them."""

TIMINGS = {
    "time_info": {"queue_time": "queue_s", "prompt_time": "prefill_s", "completion_time": "decode_s"},  # Cerebras
    "usage": {
        **{"queue_time": "queue_s", "prompt_time": "prefill_s", "completion_time": "decode_s"},  # Groq
        "time_to_first_token": "prefill_s",  # SambaNova
    },
    "timings": {"prompt_ms": "prefill_s", "predicted_ms": "decode_s"},  # llama.cpp
    "metrics": {"queue_time_ms": "queue_s", "time_to_first_token_ms": "prefill_s", "generation_time_ms": "decode_s"},
}
SERVER_TIMES = ("queue_s", "prefill_s", "decode_s")


def request_of(engine: str, api: str, model: str, prompt: str, output_tokens: int) -> dict[str, Any]:
    """Give each engine only fields that it knows, since some refuse a request with any other."""
    request: dict[str, Any] = {"model": model, "stream": True}
    request.update({"messages": [{"role": "user", "content": prompt}]} if api == "chat" else {"prompt": prompt})
    request["max_completion_tokens" if (engine, api) == ("openai", "chat") else "max_tokens"] = output_tokens
    if engine != "openai":  # Its reasoning models refuse one.
        request["temperature"] = 0
    if engine != "groq":
        request["stream_options"] = {"include_usage": True}
    if engine == "vllm":
        request.update(ignore_eos=True, min_tokens=output_tokens, cache_salt=os.urandom(16).hex())
    elif engine == "llama.cpp":
        request.update(ignore_eos=True, cache_prompt=False)
    elif engine == "cerebras":
        request["min_tokens"] = output_tokens
    elif engine == "transformers":
        request["generation_config"] = json.dumps({"min_new_tokens": output_tokens})
    return request


def section(event: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    found = event.get(name)
    return found if isinstance(found, dict) else {}


def amount(values: Mapping[str, Any], name: str) -> Any:
    """Return a count or a time, or None for anything else that a server may put there."""
    value = values.get(name)
    return value if isinstance(value, (int, float)) and not isinstance(value, bool) and 0 <= value < 1e12 else None


def stated_in(event: Mapping[str, Any]) -> dict[str, Any]:
    """Return the token counts and the timings that an event holds, under one set of names."""
    event = {**event, "usage": section(event, "usage") or section(section(event, "x_groq"), "usage")}
    usage = event["usage"]
    cached = amount(section(usage, "prompt_tokens_details"), "cached_tokens")
    found = {
        "prompt_tokens": amount(usage, "prompt_tokens"),
        "output_tokens": amount(usage, "completion_tokens"),
        "reasoning_tokens": amount(section(usage, "completion_tokens_details"), "reasoning_tokens"),
        "cached_tokens": amount(section(event, "timings"), "cache_n") if cached is None else cached,
        **{f"server_{name}": seconds for name, seconds in _timings(event)},
    }
    return {name: value for name, value in found.items() if value is not None}


def _timings(event: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    for place, names in TIMINGS.items():
        for theirs, ours in names.items():
            value = amount(section(event, place), theirs)
            if value is not None:
                yield ours, value / 1000 if theirs.endswith("_ms") else value
    first_s, total_s = (amount(event["usage"], name) for name in ("time_to_first_token", "total_latency"))
    if first_s is not None and total_s is not None:
        yield "decode_s", max(total_s - first_s, 0)


def error_in(event: Mapping[str, Any]) -> str:
    """Return the message of an error event or an error's body, or nothing if it is none."""
    error = event.get("error") or section(event, "x_groq").get("error")
    if not error and (event.get("object") == "error" or "detail" in event):
        error = event
    if isinstance(error, dict):
        error = error.get("message") or error.get("detail") or error
    return str(error or "")
