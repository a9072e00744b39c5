"""Asking an SNMP agent for numbers, through pysnmp."""

from __future__ import annotations

import re
from importlib.util import find_spec
from typing import Any, Mapping

from wattathlon.errors import InputError, WattathlonError, suggest
from wattathlon.record.meters.access import LoginGuard, host_and_port
from wattathlon.record.secrets import secret

SECRETS = ("community", "password", "privacy")
KEYS = ("address", "user", "authentication", *(f"{kind}_{place}" for kind in SECRETS for place in ("env", "file")))
PORT = 161
TIMEOUT_S = 2.0
OIDS_PER_REQUEST = 12
"""So that a reply fits the 484 bytes that every agent can send."""
MOST_ROWS = 500
SHORTEST_PASSPHRASE = 8
AUTHENTICATIONS = {
    "md5": "USM_AUTH_HMAC96_MD5",
    "sha": "USM_AUTH_HMAC96_SHA",
    "sha224": "USM_AUTH_HMAC128_SHA224",
    "sha256": "USM_AUTH_HMAC192_SHA256",
    "sha384": "USM_AUTH_HMAC256_SHA384",
    "sha512": "USM_AUTH_HMAC384_SHA512",
}
_REFUSALS = ("WrongDigest", "UnknownUserName", "UnsupportedSecurityLevel", "DecryptionError", "AuthenticationFailure")


class Agent:
    """One agent, by version 2c or 3. Not for several threads at once."""

    def __init__(self, entry: Mapping[str, Any]) -> None:
        self.address = entry["address"]
        self._host, self._port = host_and_port(self.address, PORT)
        self._timeout_s = entry.get("timeout_s", TIMEOUT_S)
        self._user = entry.get("user")
        self._secrets = {kind: value.encode() for kind in SECRETS for value in [secret(entry, kind)] if value}
        self._authentication = re.sub(r"-|(?<=sha)-?1$", "", entry.get("authentication", "sha").lower())
        self._check_login(entry)
        self._guard = LoginGuard(self.address)
        self._loop: Any = None
        self._session: tuple[Any, ...] = ()
        self._was_answering = False

    def get(self, oids: list[str]) -> dict[str, float]:
        """Return the number at each OID that has one."""
        numbers = {}
        for start in range(0, len(oids), OIDS_PER_REQUEST):
            for oid, value in self._request("get_cmd", oids[start : start + OIDS_PER_REQUEST]):
                text = value.prettyPrint().strip()
                if re.fullmatch(r"-?\d{1,20}(\.\d+)?", text):
                    numbers[str(oid)] = float(text)
        return numbers

    def rows(self, column: str) -> list[str]:
        """Return what follows `column` in each OID below it."""
        oids = [column]
        while len(oids) <= MOST_ROWS:
            following = str(self._request("next_cmd", oids[-1:])[0][0])
            if not following.startswith(f"{column}.") or following in oids:
                break
            oids.append(following)
        return [oid[len(column) + 1 :] for oid in oids[1:]]

    def close(self) -> None:
        if self._loop and not self._loop.is_running():
            self._loop.run_until_complete(self._end_session())
            self._loop.run_until_complete(self._end_session())  # Its socket and its timer end a turn later.
            self._loop.close()
            self._loop = None

    def _check_login(self, entry: Mapping[str, Any]) -> None:
        is_version_3 = bool(self._user or self._secrets.keys() - {"community"} or "authentication" in entry)
        if is_version_3 == ("community" in self._secrets):
            raise InputError("community_env: give either this, for version 2c, or `user` and `password_env`, for 3.")
        if is_version_3 and (not self._user or set(self._secrets) == {"privacy"}):
            raise InputError("user: version 3 needs it, and `password_env` beside any `privacy_env`. Add them.")
        if self._authentication not in AUTHENTICATIONS:
            raise InputError(f"authentication: unknown protocol. {suggest(self._authentication, AUTHENTICATIONS)}")
        for kind, value in self._secrets.items():
            if is_version_3 and len(value) < SHORTEST_PASSPHRASE:
                key = f"{kind}_env" if f"{kind}_env" in entry else f"{kind}_file"
                raise InputError(f"{key}: a passphrase has {SHORTEST_PASSPHRASE} characters or more. Correct it.")

    def _request(self, operation: str, oids: list[str]) -> Any:
        import asyncio  # Not above: every recorder would wait for it.

        self._guard.check()
        self._loop = self._loop or asyncio.new_event_loop()
        failure, status, _, values = self._loop.run_until_complete(self._exchange(operation, oids))
        # An agent that restarts has another clock and perhaps another identity. Starting afresh is costly, so once.
        if failure and self._was_answering:
            self.close()
        self._was_answering = not failure
        if type(failure).__name__ in _REFUSALS:
            raise self._guard.refused(f"{failure}; `authentication` is {self._authentication}")
        if failure:
            secrets = "the passphrases" if self._user else "the community: a wrong one gets no answer either"
            raise WattathlonError(f"{self.address}: {failure}. Check `address` and {secrets}.")
        if status:
            raise WattathlonError(f"{self.address} answers {status.prettyPrint()}. Check what this login may read.")
        self._guard.accepted()
        return values

    async def _exchange(self, operation: str, oids: list[str]) -> Any:
        snmp = self._library()
        if not self._session:
            transport = snmp.Udp6TransportTarget if ":" in self._host else snmp.UdpTransportTarget
            try:
                target = await transport.create((self._host, self._port), timeout=self._timeout_s / 2, retries=1)
            except Exception:  # pysnmp's own error, which cannot be named without pysnmp.
                raise WattathlonError(f"{self.address}: no host has this name. Check `address`.") from None
            self._session = (snmp.SnmpEngine(), self._login(snmp), target, snmp.ContextData())
        wanted = [snmp.ObjectType(snmp.ObjectIdentity(oid)) for oid in oids]
        return await getattr(snmp, operation)(*self._session, *wanted, lookupMib=False)

    async def _end_session(self) -> None:
        if self._session:
            self._session[0].close_dispatcher()
        self._session = ()

    def _login(self, snmp: Any) -> Any:
        if not self._user:
            return snmp.CommunityData("meter", self._secrets["community"])
        password, privacy = self._secrets.get("password"), self._secrets.get("privacy")
        authentication = getattr(snmp, AUTHENTICATIONS[self._authentication]) if password else None
        return snmp.UsmUserData(self._user, password, privacy, authentication, privacy and snmp.USM_PRIV_CFB128_AES)

    def _library(self) -> Any:
        remedy = "Run `pip install pysnmp cryptography` for the Python that records."
        try:
            import pysnmp.hlapi.v3arch.asyncio as snmp
        except ImportError:
            snmp = None
        if not hasattr(snmp, "get_cmd"):
            raise WattathlonError(f"SNMP needs pysnmp 7.1 or later, on Python 3.10 or later. {remedy}")
        if "privacy" in self._secrets and not find_spec("cryptography"):
            raise WattathlonError(f"SNMP privacy needs the package cryptography. {remedy}")
        return snmp
