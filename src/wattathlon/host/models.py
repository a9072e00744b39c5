"""Finding pretrained models on the far side, in its own folders or its own Hugging Face cache."""

from __future__ import annotations

from pathlib import Path

from wattathlon.errors import InputError
from wattathlon.files import expanded
from wattathlon.host.order import Order

FILES = ["config.json", "model*.safetensors", "model.safetensors.index.json"]


def locate(order: Order) -> dict[str, dict[str, str]]:
    """Return the `folder` and `commit` of each model, fetching what the cache lacks."""
    return {key: _located(order, **model) for key, model in order.models.items()}


def _located(order: Order, name: str, revision: str, code: str = "") -> dict[str, str]:
    own = Path(expanded(name))
    if own.is_dir():
        return {"folder": str(own.absolute()), "commit": ""}
    try:
        from huggingface_hub import snapshot_download

        # With no network it falls back on the cache.
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=[*FILES, *filter(None, [code])]))
        if not any(folder.glob("*.safetensors")):
            raise FileNotFoundError("no safetensors weights")
    except Exception as error:  # The hub's own words may quote a request.
        cause = f"it is no folder there, and neither its cache nor Hugging Face has it ({type(error).__name__})."
        remedy = f"On its login node, run: hf download {name} --revision {revision}"
        raise InputError(f"{order.study_path}: model {name} on {order.platform}: {cause} {remedy}") from None
    return {"folder": str(folder), "commit": folder.name}
