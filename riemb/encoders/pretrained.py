"""Loads a transformer from the Hugging Face Hub or from a folder. It runs none of their code."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch

from riemb.datasets.downloads import is_offline
from riemb.errors import InputError, MissingFileError
from riemb.extras import needing
from riemb.io.safe_files import read_file

# These models' cards ask for prompts that their files do not hold.
_E5 = [
    f"intfloat/e5-{size}{version}" for size in ("small", "base", "large") for version in ("", "-v2")
]
_E5 += [f"intfloat/multilingual-e5-{size}" for size in ("small", "base", "large")]
_USUAL_WINDOW, _NO_LIMIT = 512, 1 << 20


class Pretrained(NamedTuple):
    model: Any
    tokenizer: Any
    revision: str | None  # the Hub's commit, and None for a folder
    checksum: str  # of the weights and the vocabulary
    window: int  # the most tokens that it reads at once
    pooling: str  # "mean", "cls" or "lasttoken"
    query_prompt: str
    passage_prompt: str


def load_pretrained(name: str, revision: str | None) -> Pretrained:
    with needing("transformers", "a pretrained encoder"):
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils import cached_file

    is_folder = Path(name).is_dir()
    where: dict[str, Any] = {"revision": revision, "local_files_only": is_offline()}

    def settings(file: str) -> dict[str, Any]:
        lenient = {
            f"_raise_exceptions_for_{cause}": False
            for cause in ("missing_entries", "connection_errors")
        }
        found = cached_file(name, file, **where, **lenient)
        return (
            read_file(Path(found), lambda path: dict(json.loads(path.read_bytes())))
            if found
            else {}
        )

    with _explained(name):
        if not is_folder:  # every file comes from one commit
            where["revision"] = Path(cached_file(name, "config.json", **where) or "").parent.name
        model, report = AutoModel.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True, **where
        )
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **where)
    if lacking := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:
        raise InputError(f"the encoder {name} lacks some of its weights, such as {min(lacking)}")
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"the encoder {name} lacks its tokenizer.json")
    limits = tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 0)
    return Pretrained(
        (model.get_encoder() if model.config.is_encoder_decoder else model).eval(),
        tokenizer,
        None if is_folder else where["revision"],
        _checksum(model, tokenizer),
        min((limit for limit in limits if 0 < limit < _NO_LIMIT), default=_USUAL_WINDOW),
        _pooling(settings("1_Pooling/config.json")),
        *_prompts(name, settings("config_sentence_transformers.json")),
    )


def _checksum(model: Any, tokenizer: Any) -> str:
    """It leaves out the parameters' names and order, which transformers may change."""
    weights = (one for name, one in model.named_parameters() if not name.startswith("pooler."))
    parts = [hashlib.sha256(one.detach().contiguous().numpy().data).digest() for one in weights]
    vocabulary = json.dumps(sorted(tokenizer.get_vocab().items())).encode()
    return hashlib.sha256(b"".join(sorted(parts)) + vocabulary).hexdigest()


def _pooling(settings: dict[str, Any]) -> str:
    for mode, key in ("cls", "pooling_mode_cls_token"), ("lasttoken", "pooling_mode_lasttoken"):
        if settings.get(key) or settings.get("pooling_mode") == mode:
            return mode
    return "mean"


def _prompts(name: str, settings: dict[str, Any]) -> tuple[str, str]:
    prompts = settings.get("prompts") or {}
    if name.lower() in _E5 and not any(prompts.values()):
        return "query: ", "passage: "
    usual = prompts.get(settings.get("default_prompt_name")) or ""
    passage = next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), usual)
    return prompts.get("query") or usual, passage


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Silences the library's reports, and turns its refusals into riemb's."""
    from safetensors import SafetensorError
    from transformers.utils import logging

    level = logging.get_verbosity()
    logging.set_verbosity_error()
    # A download's bar is the Hub's own, and stays.
    hook = logging.set_tqdm_hook(
        lambda make, given, named: make(*given, **named | {"disable": True})
    )
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        if "trust_remote_code" in str(error):
            raise InputError(
                f"the encoder {name} needs its repository's own code, which riemb never runs"
            ) from None
        if is_offline() and not Path(name).is_dir():
            raise MissingFileError(
                f"the encoder {name} is no folder and is not in Hugging Face's cache, and "
                "RIEMB_OFFLINE forbids downloads"
            ) from None
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot load the encoder {name}: {reason}") from None
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)
