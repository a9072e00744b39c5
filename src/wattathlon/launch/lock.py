"""The locks live in `host`, since the far side needs them too."""

from wattathlon.host.lock import HOST_LOCK, LOCK_VARIABLE, host_lock, locked

__all__ = ["HOST_LOCK", "LOCK_VARIABLE", "host_lock", "locked"]
