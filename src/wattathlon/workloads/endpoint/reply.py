"""One request's stream of server-sent events, and what it says about times and tokens."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from wattathlon.workloads.endpoint.dialects import error_in, section, stated_in

OK = "ok"
FAULTS = {
    "rate_limited": "refused with 429",
    "http_error": "refused with another HTTP status",
    "no_connection": "could not connect",
    "timeout": "timed out",
    "error_event": "ended in an error event",
    "cut_short": "cut short",
    "malformed": "not a stream of JSON events",
    "no_usage": "without token counts",
    "no_text": "without any text",
}
REASONING_FIELDS = ("reasoning", "reasoning_content")
FAILED_FINISHES = ("error", "abort")
LONGEST_LINE = 1 << 22


@dataclass
class Reply:
    start_ns: int
    """What latencies count from: the planned arrival, or else the moment of sending."""
    sent_ns: int = 0
    end_ns: int = 0
    stage: str = ""
    outcome: str = ""
    """`ok` or one of `FAULTS`. Empty while the stream is read."""
    detail: str = ""
    status: int | None = None
    retry_after_s: float | None = None
    finish_reason: str = ""
    stated: dict[str, Any] = field(default_factory=dict)
    chunks: list[tuple[int, int]] = field(default_factory=list)
    """When each piece of text came, and its length."""
    shows_reasoning: bool = False
    is_done: bool = False
    _unread: bytes = b""

    def take(self, data: bytes, at_ns: int) -> None:
        """Read the next bytes of the stream, wherever they were split."""
        *lines, self._unread = (self._unread + data).replace(b"\r", b"\n").split(b"\n")
        for line in lines:
            if line and not self.is_done:
                self._take_line(line, at_ns)
        if len(self._unread) > LONGEST_LINE:
            self.fail("malformed", f"a line has no end within the limit of {LONGEST_LINE >> 20} MiB", at_ns)

    def fail(self, outcome: str, detail: str, at_ns: int) -> None:
        self.outcome, self.detail, self.end_ns, self.is_done = outcome, detail, at_ns, True

    def close(self, at_ns: int, broken_by: str = "", detail: str = "") -> None:
        """Judge the stream. Not all servers send `[DONE]`, so a `finish_reason` is what makes it whole."""
        if self._unread.endswith(b"}") and not broken_by:
            self.take(b"\n", at_ns)
        if self.outcome:
            return
        counted = bool(self.stated.get("output_tokens")) and "prompt_tokens" in self.stated
        if broken_by and not (self.finish_reason and counted):
            self.fail(broken_by, detail, at_ns)
        elif not self.finish_reason:
            self.fail("cut_short", "the stream ended with no finish_reason", at_ns)
        elif not counted:
            self.fail("no_usage", "the stream has no `usage`, and chunks are not tokens", at_ns)
        elif not self.chunks:
            self.fail("no_text", "no token was streamed, so there is no first one to time", at_ns)
        else:
            self.outcome = OK

    def latencies(self) -> dict[str, float]:
        """Return none for a reply with a fault, and no time per token for one that came in one piece."""
        if self.outcome != OK or not self.chunks:
            return {}
        first_ns, last_ns = self.chunks[0][0], self.chunks[-1][0]
        found = {"first_token_s": (first_ns - self.start_ns) / 1e9, "request_s": (self.end_ns - self.start_ns) / 1e9}
        unseen = 0 if self.shows_reasoning else self.stated.get("reasoning_tokens", 0)
        after_first = self.stated["output_tokens"] - unseen - 1
        if len(self.chunks) > 1 and after_first > 0:
            found["per_token_s"] = (last_ns - first_ns) / 1e9 / after_first
        return found

    def work_in(self, start_ns: int, end_ns: int) -> dict[str, float]:
        """Return the work that fell in a window. Output counts when it came, and input with the first token."""
        if self.outcome != OK or not self.chunks:
            return {"tokens": 0, "input_tokens": 0, "requests": 0}
        tokens = self.stated["output_tokens"]
        # Where chunks hold several tokens, the length of their text is all that tells how many.
        weights = [(at_ns, 1 if len(self.chunks) == tokens else length) for at_ns, length in self.chunks]
        inside, whole = sum(w for at_ns, w in weights if start_ns < at_ns <= end_ns), sum(w for _, w in weights)
        prompt = self.stated["prompt_tokens"] if start_ns < self.chunks[0][0] <= end_ns else 0
        return {"tokens": tokens * inside / whole, "input_tokens": prompt, "requests": inside / whole}

    def _take_line(self, line: bytes, at_ns: int) -> None:
        name, _, value = line.partition(b":")
        if name not in (b"data", b"error") or not value.strip():
            return
        if value.strip() == b"[DONE]":
            self.is_done = True
            return
        try:
            event = json.loads(value.decode(errors="replace"))
        except (ValueError, RecursionError):
            event = None
        if not isinstance(event, dict):
            self.fail("malformed", f"an event is no JSON object: {value.decode(errors='replace').strip()}", at_ns)
        elif name == b"error" or error_in(event):  # Older llama.cpp names the line itself `error`.
            self.fail("error_event", error_in(event) or error_in({"error": event}), at_ns)
        else:
            self._take_event(event, at_ns)

    def _take_event(self, event: dict[str, Any], at_ns: int) -> None:
        choices = event.get("choices")
        choice = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
        delta = section(choice, "delta")
        reasoning = max(_length(delta.get(name)) for name in REASONING_FIELDS)
        length = reasoning + _length(delta.get("content")) + _length(choice.get("text"))
        if length:
            self.chunks.append((at_ns, length))
            self.shows_reasoning |= bool(reasoning)
        if choice.get("finish_reason"):
            self.finish_reason = str(choice["finish_reason"])
        if length or choice.get("finish_reason"):
            self.end_ns = at_ns
        if self.finish_reason or not length or event.get("usage"):
            self.stated.update(stated_in(event))
        if self.finish_reason in FAILED_FINISHES:
            self.fail("error_event", f"its finish_reason is {self.finish_reason}", at_ns)


def _length(text: object) -> int:
    return len(text) if isinstance(text, str) else 0
