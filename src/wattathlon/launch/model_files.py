"""What a model's files say about it, read without PyTorch."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from wattathlon.errors import InputError
from wattathlon.files import parse_json, read_bytes
from wattathlon.shapes import OBJECT, TEXT, Shape, check, dict_of, list_of, number, or_null, with_keys
from wattathlon.workloads.base import Pretrained

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
WEIGHTS_INDEX = "model.safetensors.index.json"
CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "context_length")
CAUSAL = ("ForCausalLM", "LMHeadModel")
ROPE = or_null(with_keys({}, dict.fromkeys(("factor", "original_max_position_embeddings"), or_null(number(0, 1e12)))))
STRETCHING = {"rope_scaling": ROPE, "rope_parameters": ROPE}
CONFIG_SHAPE = with_keys(
    {},
    {
        "architectures": or_null(list_of(TEXT)),
        "auto_map": or_null(OBJECT),
        "text_config": or_null(with_keys({}, STRETCHING)),
        **STRETCHING,
    },
)
INDEX_SHAPE = with_keys({}, {"weight_map": dict_of(TEXT)})


def lacking_weights(folder: Path) -> str | None:
    """Name a file of weights that the folder should have and does not."""
    index = folder / WEIGHTS_INDEX
    is_split = index.is_file() and not (folder / WEIGHTS).is_file()
    names = sorted(set(_read(index, INDEX_SHAPE).get("weight_map", {}).values())) if is_split else []
    return next((name for name in names or [WEIGHTS] if not os.path.isfile(folder / name)), None)


def check_config(wanted: Pretrained, path: Path) -> None:
    config, place = _read(path, CONFIG_SHAPE), f"model {wanted.name}"
    kinds, code = [str(kind) for kind in config.get("architectures") or []], config.get("auto_map") or {}
    text = config.get("text_config") or config
    # A model that also takes images holds a causal one.
    holds_one = text is not config and any(kind.endswith("ForConditionalGeneration") for kind in kinds)
    is_causal = any(kind.endswith(CAUSAL) for kind in kinds) or holds_one or "AutoModelForCausalLM" in code
    if "model_type" not in config or config.get("is_encoder_decoder") or (kinds and not is_causal):
        what = " and ".join(kinds) or f"what its {CONFIG} describes"
        raise InputError(f"{place}: {what} is no causal language model. Name one that generates text from a prompt.")
    if code and not wanted.trusted and not _is_built_in(str(config["model_type"])):
        raise InputError(f"{place}: it runs code of its own. Read that, then set `trust_remote_code: true`.")
    context = _context(text)
    if context and wanted.tokens > context:
        cause = f"prompt_tokens and output_tokens come to {wanted.tokens}, beyond its context of {context}"
        raise InputError(f"{place}: {cause}. Shorten them, or list the point under `exclude`.")


def _context(config: dict[str, Any]) -> int:
    stated = next((n for n in map(config.get, CONTEXT_KEYS) if isinstance(n, int) and abs(n) < 2**63), 0)
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    # Some configs state the context before its stretching, and some after.
    stretched = (rope.get("factor") or 1) * (rope.get("original_max_position_embeddings") or stated)
    return max(stated, 0 if rope.get("rope_type") == "llama3" else int(stretched), 0)


def _is_built_in(model_type: str) -> bool:
    found = find_spec("transformers")
    return bool(found and found.origin and Path(found.origin).with_name("models").joinpath(model_type).is_dir())


def _read(path: Path, shape: Shape) -> dict[str, Any]:
    """As strict as transformers is, which takes only plain UTF-8."""
    try:
        content = parse_json(read_bytes(path).decode())
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{path}: this is no JSON object in UTF-8 without a byte-order mark. Save or fetch it again.")
    try:
        check(content, shape)
    except ValueError as error:
        raise InputError(f"{path}: {error}. Correct it, or fetch it again.") from None
    return content
