"""The wrapper that a recording's runs were launched in."""

import shlex
from typing import Any

from wattathlon.archive.rewriting import edited_json
from wattathlon.archive.secrets import Secrets
from wattathlon.archive.substitution import Keys, Substitution

NO_WRAPPER = "none"


def wrapper_of(header: dict[str, Any]) -> str | None:
    """Return it without its secrets. Only a launch, which has `measure`, enters the wrapper of its platform file."""
    if header["kind"] != "live" or "measure" not in header:
        return None
    if not (given := header.get("platform_file", {}).get("wrapper")):
        return NO_WRAPPER
    secrets = Secrets()

    def see(text: str, keys: Keys) -> str:
        secrets.see(text, keys)
        return text

    stored = {"wrapper": given}
    edited_json(stored, see)
    clean = edited_json(stored, Substitution(secrets.privates()))["wrapper"]
    return shlex.join(map(str, clean)) if isinstance(clean, list) else str(clean)
