"""The thread that samples a source.

It starts each sample with cold caches, so a sample costs by how much different code it runs. Hence the few calls,
and one template for all of a sample's lines.
"""

from __future__ import annotations

import math
import threading
from functools import partial
from pathlib import Path
from typing import Callable

from wattathlon.errors import WattathlonError
from wattathlon.record.format import Appender
from wattathlon.record.markers import now_ns
from wattathlon.record.meter import Channel, Found
from wattathlon.record.pace import Pace, cheapest_pace

MOST_CAUSES = 3


class Sampler(threading.Thread):
    """Samples those channels of one source that share a pace."""

    def __init__(
        self, path: Path, channels: dict[int, Channel], source: Found, on_failure: Callable[[], object]
    ) -> None:
        super().__init__(daemon=True)
        self.file = Appender(path)
        self.sampled = threading.Event()
        self.at_edges = source.at_edges
        self.failure: str | None = None
        self._channels = list(channels.values())
        self._reads = [channel.read for channel in self._channels]
        self._lines = "".join(f"{number},%s,%s\n" for number in channels)
        self._lines_of_integers = self._lines.replace("%s", "%d").encode()
        self._on_failure = on_failure
        self._poll = source.poll
        self._read_all = source.read_together(self._reads) if source.read_together else None
        self._were_integers = True
        period_ns = round(1e9 * min(channel.meter.period_s or 1 for channel in self._channels))
        self._pace = cheapest_pace(period_ns) if source.at_edges and not source.poll else Pace(period_ns)
        self._reported: dict[str, set[str]] = {channel.meter.name: set() for channel in self._channels}
        self._stopping = False

    def wake(self) -> None:
        """Have a sample begin after this call."""
        self._pace.wake()

    def stop(self) -> None:
        """Have it end after one more sample."""
        self._stopping = True
        self.wake()

    def fail(self, cause: str) -> None:
        self.failure = cause
        self.sampled.set()
        self._on_failure()

    def run(self) -> None:
        sample = partial(self._polled, self._poll) if self._poll else self._together
        write, wait = self.file.write, self._pace.wait
        try:
            write(sample())
            self.sampled.set()
            while True:
                wait()
                last = self._stopping
                write(sample())
                if last:
                    return
        except WattathlonError as error:
            self.fail(str(error))

    def _together(self) -> bytes:
        """While a channel gives no value, each is read by itself, which tells the cause."""
        fields = self._read_all() if self._read_all and self._were_integers else None
        return self._lines_of_integers % tuple(fields) if fields else self._read()

    def _polled(self, poll: Callable[[], None]) -> bytes:
        before_ns = now_ns()
        try:
            poll()
        except Exception as error:  # Whatever a vendor's binding raises, the other meters go on.
            fields = [field for channel in self._channels for field in (before_ns, self._no_value(channel, error))]
            return (self._lines % tuple(fields)).encode()
        return self._read((before_ns + now_ns()) // 2)

    def _read(self, polled_ns: int = 0) -> bytes:
        """Return a line for each channel, stamped midway through the poll or else through its own read."""
        fields: list[float | str] = []
        reading: float | str
        are_integers, before_ns = True, now_ns()
        for read in self._reads:
            try:
                reading = read()
                if type(reading) is not int:
                    are_integers = False
                    if not math.isfinite(reading):
                        raise ValueError(f"it read {reading}")
            except Exception as error:
                are_integers, reading = False, self._no_value(self._channels[len(fields) // 2], error)
            after_ns = now_ns()
            fields.append(polled_ns or (before_ns + after_ns) // 2)
            fields.append(reading)
            before_ns = after_ns
        self._were_integers = are_integers
        return self._lines_of_integers % tuple(fields) if are_integers else (self._lines % tuple(fields)).encode()

    def _no_value(self, channel: Channel, error: Exception) -> str:
        """Return an empty reading and, for a meter's first few causes, a line of message after it."""
        meter, reported = channel.meter, self._reported[channel.meter.name]
        said = " ".join(f"{meter.name} gave no value: {error}".split())
        if meter.is_condition or len(reported) >= MOST_CAUSES or said in reported:
            return ""
        reported.add(said)
        return f"\n# {said.encode(errors='backslashreplace').decode()}"
