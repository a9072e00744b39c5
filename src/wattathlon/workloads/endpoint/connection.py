"""HTTP/1.1 on an event loop. `http.client` needs a thread for each stream, and threads delay each other's clocks."""

from __future__ import annotations

import asyncio
import http.client
import io
import json
import math
import time
from contextlib import suppress
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from wattathlon.record.markers import now_ns
from wattathlon.workloads.endpoint.dialects import error_in
from wattathlon.workloads.endpoint.reply import OK, Reply

LONGEST_RETRY_AFTER_S = 1e9
DEFAULT_RETRY_AFTER_S = 1.0
MOST_BYTES = 65536
"""Of a head, and of a body that is no stream."""
NO_STREAMS = ("application/json", "text/html")


class Body:
    """Takes the framing off a body: chunks, a stated length, or none, in which case the connection's end is its own."""

    def __init__(self, headers: Message) -> None:
        self._is_chunked = "chunked" in headers.get("transfer-encoding", "").lower()
        self._left = 0 if self._is_chunked else int(headers.get("content-length", 1 << 62))
        self._unread, self._is_last = b"", False
        self.has_ended = not self._is_chunked and self._left <= 0

    def take(self, data: bytes) -> bytes:
        data, content = self._unread + data, b""
        while data and not self.has_ended:
            if self._left:
                part, data = data[: self._left], data[self._left :]
                content, self._left = content + part, self._left - len(part)
                self.has_ended = not (self._is_chunked or self._left)
            elif b"\n" in data:
                line, _, data = data.partition(b"\n")
                if self._is_last:
                    self.has_ended = not line.strip()
                elif line.strip():
                    self._left = abs(int(line.partition(b";")[0], 16))
                    self._is_last = not self._left
            else:
                break
        self._unread = data
        return content


class Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self.heard_ns = now_ns()
        self._transport: Any = None
        self._reply = Reply(0)
        self._over: asyncio.Future[None] | None = None
        self._headers = Message()
        self._body: Body | None = None
        self._is_stream = self._is_closed = False
        self._kept = b""

    @property
    def is_idle(self) -> bool:
        return self._body is not None and self._body.has_ended and not self._is_closed

    async def exchange(self, request: bytes, planned_ns: int | None, timeout_s: float) -> Reply:
        """The limit is on the whole request, or keep-alives could prolong it for ever."""
        loop = asyncio.get_running_loop()
        self._over, self._body, self._kept = loop.create_future(), None, b""
        limit = loop.call_later(timeout_s, self._break, "timeout", f"no whole reply within {timeout_s:g} s")
        sent_ns = now_ns()
        reply = self._reply = Reply(planned_ns or sent_ns, sent_ns)
        if self._is_closed:
            self._break("cut_short", "the server closed the connection")
        else:
            self._transport.write(request)
        await self._over
        limit.cancel()
        return reply

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def connection_lost(self, error: Exception | None) -> None:
        self._is_closed = True
        if error or self._body is None:
            self._break("cut_short", getattr(error, "strerror", None) or "the server closed the connection")
        self._finish()

    def data_received(self, data: bytes) -> None:
        self.heard_ns = now_ns()
        try:
            data = self._after_head(data) if self._body is None else data
            if self._body is None:
                return
            content = self._body.take(data)
        except (ValueError, IndexError, http.client.HTTPException):
            self._break("malformed", "the reply is not HTTP. Check the port, and whether `url` needs https")
            return
        if self._is_stream:
            self._reply.take(content, self.heard_ns)
        else:
            self._kept += content
        if self._reply.is_done or self._body.has_ended or len(self._kept) > MOST_BYTES:
            self._finish()

    def _after_head(self, data: bytes) -> bytes:
        self._kept += data
        while self._body is None:
            head, end, rest = self._kept.partition(b"\r\n\r\n")
            if not b"HTTP/".startswith(head[:5]) or len(head) > MOST_BYTES:
                raise ValueError
            if not end:
                return b""
            first, _, fields = head.partition(b"\r\n")
            self._kept, self._reply.status = rest, int(first.split()[1])
            if self._reply.status >= 200:
                self._headers = http.client.parse_headers(io.BytesIO(fields))
                self._body = Body(self._headers)
                self._is_stream = self._reply.status == 200 and self._headers.get_content_type() not in NO_STREAMS
        rest, self._kept = self._kept, b""
        return rest

    def _break(self, outcome: str, detail: str) -> None:
        self._finish(outcome, detail)
        self.close()

    def _finish(self, broken_by: str = "", detail: str = "") -> None:
        if self._over is None or self._over.done():
            return
        if self._body is not None and not self._is_stream:
            _refuse(self._reply, self._headers, self._kept.decode(errors="replace"))
        self._reply.close(now_ns(), broken_by, detail)
        # llama.cpp promises to keep a connection, and may close it just as the next request is sent.
        drops = "close" in self._headers.get("connection", "").lower() or self._headers.get("server") == "llama.cpp"
        if drops or self._reply.outcome != OK:
            self.close()
        self._over.set_result(None)


def retry_after_s(headers: Message) -> float:
    """Read `retry-after-ms`, or `Retry-After` as seconds or as a date."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            seconds = float(headers.get(name, "")) * scale
            if 0 <= seconds < math.inf:
                return seconds
    with suppress(ValueError, OverflowError):
        then, now = (parsedate_tz(headers.get(name, "")) for name in ("retry-after", "date"))
        if then:
            return max(mktime_tz(then) - (mktime_tz(now) if now else time.time()), 0)
    return DEFAULT_RETRY_AFTER_S


def _refuse(reply: Reply, headers: Message, said: str) -> None:
    with suppress(ValueError, AttributeError, RecursionError):
        said = error_in(json.loads(said)) or said
    if reply.status == 429 or (reply.status == 503 and "retry-after" in headers):
        reply.retry_after_s = min(retry_after_s(headers), LONGEST_RETRY_AFTER_S)
    outcome = {200: "malformed", 429: "rate_limited"}.get(reply.status or 0, "http_error")
    reply.fail(outcome, f"HTTP {reply.status}{', but no stream' * (reply.status == 200)}: {said}", now_ns())
