"""The steady-state window, and the results that are taken over it."""

from __future__ import annotations

from statistics import fmean, median
from typing import Any

from wattathlon.record.markers import _Stream, now_ns, phase
from wattathlon.workloads.endpoint.dialects import SERVER_TIMES
from wattathlon.workloads.endpoint.reply import OK, Reply
from wattathlon.workloads.percentiles import percentile

SERVE = "serve"
LATENCIES = ("first_token", "per_token", "request")
PERCENTILES = (90, 99)


class Window(phase):
    """A phase whose end is written later: its work is known only once the requests that straddle it have ended."""

    def __init__(self) -> None:
        super().__init__(SERVE)
        self.start_ns = self.end_ns = 0
        self._complete = False

    def __enter__(self) -> Window:
        super().__enter__()
        self.start_ns = now_ns()
        return self

    def __exit__(self, *raised: Any) -> None:
        self.end_ns = now_ns()
        super().__exit__(*raised)

    def count(self, replies: list[Reply]) -> dict[str, float]:
        """End the phase with its work, and return that."""
        parts = [reply.work_in(self.start_ns, self.end_ns) for reply in replies]
        work = {unit: sum(part[unit] for part in parts) for unit in ("tokens", "input_tokens", "requests")}
        self.add(**work)
        if self._stream is not None:
            super()._end(self._stream, self.end_ns, self._complete)
        return work

    def _end(self, stream: _Stream, at_ns: int, complete: bool) -> None:
        stream.ring(at_ns)
        self._complete = complete


def throughput(window: Window, work: dict[str, float], replies: list[Reply]) -> dict[str, float]:
    length_ns = window.end_ns - window.start_ns
    open_ns = sum(max(min(one.end_ns, window.end_ns) - max(one.sent_ns, window.start_ns), 0) for one in replies)
    return {
        "window_s": length_ns / 1e9,
        "output_tokens_per_s": 1e9 * work["tokens"] / length_ns,
        "input_tokens_per_s": 1e9 * work["input_tokens"] / length_ns,
        "requests_per_s": 1e9 * work["requests"] / length_ns,
        "in_flight": open_ns / length_ns,
    }


def statistics(started: list[Reply]) -> dict[str, Any]:
    """Describe the requests that began in the window and had no fault. What no reply stated is None."""
    good = [reply for reply in started if reply.outcome == OK]
    rows = [{**reply.latencies(), **reply.stated} for reply in good]

    def known(name: str) -> list[float]:
        return [row[name] for row in rows if name in row]

    found: dict[str, Any] = {"timed_requests": len(good)}
    for name in LATENCIES:
        values = known(f"{name}_s")
        found[f"{name}_s"] = percentile(values, 50)
        found.update({f"{name}_p{rank}_s": percentile(values, rank) for rank in PERCENTILES})
    for name in ("prompt_tokens", "output_tokens", "reasoning_tokens", "cached_tokens"):
        found[name] = fmean(known(name)) if known(name) else None
    for name in (f"server_{time}" for time in SERVER_TIMES):
        found[name] = median(known(name)) if known(name) else None
    found["tokens_per_chunk"] = sum(known("output_tokens")) / sum(len(reply.chunks) for reply in good)
    found["send_delay_p99_s"] = percentile([(reply.sent_ns - reply.start_ns) / 1e9 for reply in good], 99)
    return found
