"""Loads a model from the Hub or a folder, as sentence-transformers does, but without its code."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from riemb.datasets.downloads import is_offline
from riemb.errors import InputError, MissingFileError, UserError
from riemb.runtime.extras import needing

# These models' cards ask for prompts for queries and for passages, which their files do not hold.
_KNOWN_PROMPTS = {
    r"(multilingual-)?e5-(small|base|large)(-v2)?": ("query: ", "passage: "),
    r"bge-(small|base|large)-en(-v1\.5)?": (
        "Represent this sentence for searching relevant passages: ",
        "",
    ),
    r"nomic-embed-text-v1(\.5)?|modernbert-embed-base": ("search_query: ", "search_document: "),
}
# What `riemb finetune` has learnt beside the model: a projection, and the gates of tokens' weights.
DENSITY_FILE = "riemb_density.safetensors"
_USUAL_WINDOW, _NO_LIMIT = 512, 1 << 20
# With `use_kernels`, transformers would download kernels from the Hub and run them on a GPU.
_LOADING = {"dtype": torch.float32, "trust_remote_code": False, "use_kernels": False}


class Pretrained(NamedTuple):
    model: Any  # a SentenceTransformer, whose first module gives the token vectors
    tokenizer: Any
    revision: str | None  # the Hub's commit, and None for a folder
    checksum: str  # of the transformer's weights and the vocabulary
    pooling: str  # a checksum of the later modules, such as the pooling and any dense layers
    window: int  # the most tokens that it reads at once
    query_prompt: str
    passage_prompt: str
    learnt: dict[str, Tensor]  # of DENSITY_FILE, if it has one


def load_pretrained(name: str, revision: str | None, as_format_4: bool = False) -> Pretrained:
    """What was stored in format 4 knew only three poolings, and no other module or window."""
    with needing("transformers", "a pretrained encoder"):
        import transformers
        from sentence_transformers import SentenceTransformer
        from sentence_transformers.base.modules import Transformer

    is_folder = Path(name).is_dir()
    where: dict[str, Any] = {"revision": revision, "local_files_only": is_offline()}
    with _explained(name):
        if not is_folder:
            where["revision"] = _commit(name, where, needs_modules=not as_format_4)
        if as_format_4:
            model = SentenceTransformer(modules=_plain_modules(name, where), device="cpu")
        else:
            model = SentenceTransformer(name, device="cpu", model_kwargs=dict(_LOADING), **where)
        body = model[0]
        if not isinstance(body, Transformer) or body.module_output_name != "token_embeddings":
            raise InputError(
                f"the encoder {name} begins with a {type(body).__name__}, and riemb needs a "
                "transformer's token vectors"
            )
        # sentence-transformers gives missing weights random values, and only this reports them.
        kind = transformers.AutoModel if as_format_4 else type(body.model)
        whole, lacking = body.model, []
        with suppress(OSError):  # the weights lie in a subfolder
            whole, report = kind.from_pretrained(
                name, output_loading_info=True, **_LOADING, **where
            )
            lacking = [key for key in report["missing_keys"] if not key.startswith("pooler.")]
        learnt = {} if as_format_4 else _learnt(name, where, body.get_embedding_dimension())
    if lacking:
        raise InputError(f"the encoder {name} lacks some of its weights, such as {min(lacking)}")
    tokenizer = body.tokenizer
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"the encoder {name} lacks its tokenizer.json")
    later = list(model)[1:]
    settings: list[Any] = [[type(module).__name__, module.get_config_dict()] for module in later]
    settings += [hashlib.sha256(save(learnt)).hexdigest()] if learnt else []
    return Pretrained(
        model.eval(),
        tokenizer,
        None if is_folder else where["revision"],
        _checksum(whole, sorted(tokenizer.get_vocab().items())),
        _checksum(torch.nn.Sequential(*later), settings)[:16],
        _window(body),
        *_prompts(name, model),
        learnt,
    )


def _learnt(name: str, where: dict[str, Any], width: int) -> dict[str, Tensor]:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        path = Path(name, DENSITY_FILE) if Path(name).is_dir() else None
        found = load_file(path or hf_hub_download(name, DENSITY_FILE, **where))
    except (FileNotFoundError, EntryNotFoundError):
        return {}
    widths = {key: len(tensor) for key, tensor in found.items()}
    if widths != dict.fromkeys(("token_mean", "token_axes", "token_gates"), width):
        raise InputError(f"the {DENSITY_FILE} of the encoder {name} does not fit its transformer")
    return found


def _commit(name: str, where: dict[str, Any], needs_modules: bool) -> str:
    """The one from which every file must come.

    sentence-transformers takes a list of modules that it cannot reach for one that does not exist.
    """
    from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    is_plain = try_to_load_from_cache(name, "modules.json", revision=where["revision"])
    if needs_modules and is_plain is not _CACHED_NO_EXIST:
        with suppress(RemoteEntryNotFoundError):
            return Path(hf_hub_download(name, "modules.json", **where)).parent.name
    return Path(hf_hub_download(name, "config.json", **where)).parent.name


def _plain_modules(name: str, where: dict[str, Any]) -> list[Any]:
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    body = Transformer(
        name,
        model_kwargs=_LOADING | where,
        processor_kwargs=dict(where),
        config_kwargs=dict(where),
    )
    stored = Pooling.load_config(name, subfolder="1_Pooling", **where)
    modes = {"cls": "pooling_mode_cls_token", "lasttoken": "pooling_mode_lasttoken"}
    named = (m for m, key in modes.items() if stored.get(key) or stored.get("pooling_mode") == m)
    return [body, Pooling(body.get_embedding_dimension(), next(named, "mean"))]


def _checksum(module: torch.nn.Module, settings: Any) -> str:
    """It leaves out the parameters' names and order, which transformers may change."""
    weights = (one for name, one in module.named_parameters() if not name.startswith("pooler."))
    parts = [hashlib.sha256(one.detach().contiguous().numpy().data).digest() for one in weights]
    described = json.dumps(settings, sort_keys=True, default=str).encode()
    return hashlib.sha256(b"".join(sorted(parts)) + described).hexdigest()


def _window(body: Any) -> int:
    limits = [body.max_seq_length or 0]
    # RoBERTa's positions start after its padding's.
    positions = getattr(getattr(body.model, "embeddings", None), "position_embeddings", None)
    if isinstance(positions, torch.nn.Embedding):
        unused = 0 if positions.padding_idx is None else positions.padding_idx + 1
        limits.append(positions.num_embeddings - unused)
    return min((limit for limit in limits if 0 < limit < _NO_LIMIT), default=_USUAL_WINDOW)


def _prompts(name: str, model: Any) -> tuple[str, str]:
    if not any(model.prompts.values()):
        for title in _titles(name):
            for pattern, prompts in _KNOWN_PROMPTS.items():
                if re.fullmatch(rf"(.*[/_ ]|.*--)?({pattern})", title.strip().lower()):
                    return prompts
    usual = model.prompts.get(model.default_prompt_name) or ""
    passage = next(filter(None, map(model.prompts.get, ("document", "passage", "corpus"))), usual)
    return model.prompts.get("query") or usual, passage


def _titles(name: str) -> Iterator[str]:
    """What may say which model this is: its name, or its folder's, its cache's or its card's."""
    yield name
    if (folder := Path(name).resolve()).is_dir():
        yield folder.name
        if folder.parent.name == "snapshots":
            yield folder.parent.parent.name
        with suppress(OSError):
            card = (folder / "README.md").read_text("utf-8", "replace")
            yield from re.findall(r"^(?:- name:|#) (.+)", card, re.MULTILINE)[:2]


@contextmanager
def silenced() -> Iterator[None]:
    """Without the reports and bars of transformers."""
    from transformers.utils import logging

    level = logging.get_verbosity()
    logging.set_verbosity_error()
    # A download's bar is the Hub's own, and stays.
    hook = logging.set_tqdm_hook(
        lambda make, given, named: make(*given, **named | {"disable": True})
    )
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Turns the library's refusals into riemb's."""
    from safetensors import SafetensorError

    try:
        with silenced():
            yield
    except UserError:
        raise
    except (OSError, ValueError, TypeError, ImportError, SafetensorError) as error:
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
