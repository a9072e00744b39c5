"""JSON over HTTP, for BMCs and site servers. Credentials go to the configured server and nowhere else."""

from __future__ import annotations

import base64
import http.client
import json
import re
import ssl
from dataclasses import dataclass
from typing import Any, Mapping
from urllib.parse import SplitResult, urljoin, urlsplit

from wattathlon.errors import InputError, WattathlonError
from wattathlon.record.secrets import secret

KEYS = ("url", "user", "password_env", "password_file", "token_env", "token_file", "ca_file", "verify_tls", "timeout_s")
REDIRECTS = (301, 302, 307, 308)
MOST_REPLY_BYTES = 128_000_000


@dataclass(frozen=True)
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> dict[str, Any]:
        try:
            content = json.loads(self.body)
        except (ValueError, RecursionError):
            content = None
        if not isinstance(content, dict):
            raise WattathlonError("the reply is cut short or not JSON" if self.body else "the reply is empty")
        return content


def url_problem(url: str) -> str | None:
    """Say what is wrong with a server's address, without repeating it: it may hold a password."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if "@" in url or "?" in url:
        return "it would be stored, so it must hold no login and no query. Use `user` and `password_env`."
    if not usable or not url.isascii() or not url.isprintable() or " " in url:
        return "it is not of the form https://HOST[:PORT][/PATH]. Correct it."
    return None


class Server:
    """One server, over one connection that is opened again after a failure. Not for several threads at once."""

    def __init__(self, entry: Mapping[str, Any], timeout_s: float) -> None:
        self.url = str(entry["url"]).rstrip("/")
        problem = url_problem(self.url)
        if problem:
            raise InputError(f"url: {problem}")
        self._parts = urlsplit(self.url)
        self.base_path = self._parts.path
        self.user, self.password, token = entry.get("user"), secret(entry, "password"), secret(entry, "token")
        if bool(self.user) != bool(self.password):
            raise InputError("user: a login needs both `user` and `password_env` or `password_file`. Add the other.")
        self.credentials: dict[str, str] = {}
        """The headers that each request carries."""
        if token:
            self.credentials["Authorization"] = f"Bearer {token}"
        elif self.user:
            login = base64.b64encode(f"{self.user}:{self.password}".encode()).decode()
            self.credentials["Authorization"] = f"Basic {login}"
        timeout_s = entry.get("timeout_s") or timeout_s
        self._connection = (
            http.client.HTTPSConnection(self._parts.netloc, timeout=timeout_s, context=_tls(entry))
            if self._parts.scheme == "https"
            else http.client.HTTPConnection(self._parts.netloc, timeout=timeout_s)
        )

    def request(self, path: str, method: str = "GET", content: Any = None) -> Response:
        """Return the reply, whatever its status. `path` starts at the server's root, or is a link that it gave."""
        for _ in range(3):
            response = self._send(self._own(path), method, content)
            if response.status not in REDIRECTS or "Location" not in response.headers:
                break
            path = response.headers["Location"]
        return response

    def close(self) -> None:
        self._connection.close()

    def _own(self, link: str) -> str:
        parts = urlsplit(urljoin(self.url + "/", link))
        if _origin(parts) != _origin(self._parts):
            raise WattathlonError(f"{self.url} points to {parts.scheme}://{parts.hostname}, which is not followed")
        return parts.path + (f"?{parts.query}" if parts.query else "")

    def _send(self, path: str, method: str, content: Any) -> Response:
        body = None if content is None else json.dumps(content).encode()
        headers = {"Accept": "application/json", **({"Content-Type": "application/json"} if body else {})}
        reused = self._connection.sock is not None
        try:
            self._connection.request(method, path, body, {**headers, **self.credentials})
            reply = self._connection.getresponse()
            return Response(reply.status, reply.msg, self._body_of(reply))
        except (OSError, http.client.HTTPException, UnicodeError) as error:
            self.close()
            if reused and isinstance(error, ConnectionError):  # The server had dropped an idle connection.
                return self._send(path, method, content)
            if isinstance(error, ssl.SSLCertVerificationError):
                remedy = "Give its authority as `ca_file`, or set `verify_tls: false`"
                cause = f"its certificate is not trusted ({error.verify_message}). {remedy}"
            elif isinstance(error, OSError):
                cause = error.strerror or str(error)
            else:
                cause = f"the exchange broke off ({type(error).__name__})"
            raise WattathlonError(f"{self.url}: {cause}") from None

    def _body_of(self, reply: http.client.HTTPResponse) -> bytes:
        blocks: list[bytes] = []
        size = 0
        while size + (reply.length or 0) <= MOST_REPLY_BYTES:
            block = reply.read(1 << 20)
            if not block:
                if reply.length:
                    raise http.client.IncompleteRead(b"", reply.length)
                return b"".join(blocks)
            blocks.append(block)
            size += len(block)
        reply.close()
        self.close()
        cause = f"its reply is over the limit of {MOST_REPLY_BYTES // 10**6} MB"
        raise WattathlonError(f"{self.url}: {cause}. Check `url`, or ask for less.")


def _origin(parts: SplitResult) -> tuple[str, str]:
    usual_port = ":443" if parts.scheme == "https" else ":80"
    return parts.scheme, re.sub(f"{usual_port}$", "", parts.netloc.lower())


def _tls(entry: Mapping[str, Any]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=entry.get("ca_file"))
    except OSError as error:
        raise InputError(f"ca_file: {entry['ca_file']}: {error.strerror}. Name a file of PEM certificates.") from None
    if entry.get("verify_tls") is False:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
