"""`riemb.Encoder`: a pretrained transformer's vector for each token of a text."""

import copy
import os
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from riemb.config.settings import StoredInput
from riemb.encoders.pretrained import Pretrained, load_pretrained
from riemb.errors import InputError, MissingFileError
from riemb.runtime.devices import find_device
from riemb.runtime.public import public
from riemb.store.data_paths import recall_path, remember_path
from riemb.text.bags import Texts
from riemb.text.given import checked_texts

# The tokens of a batch, with its padding. A CPU is fastest while they fit in its cache.
_CPU_BATCH_TOKENS, _MOST_GPU_BATCH_TOKENS = 1 << 11, 1 << 17
# A GPU's batch may fill a quarter of its memory. For each number of a token's vector, a layer's
# activations take at most about so many bytes.
_GPU_MEMORY_SHARE, _ACTIVATION_BYTES = 1 / 4, 128
_RECORDED = ("name", "revision", "checksum", "width", "query_prompt", "passage_prompt")
_SINCE_FORMAT_5 = ("pooling", "window", "vector_width")
_PROBE = "The cat, of gold"


@public
class TokenVectors(NamedTuple):
    """One text's tokens, without the special ones and the prompt's.

    `vectors` is `(tokens, width)`, `ids` are the tokenizer's, and `spans` are each token's start
    and end in the text. `text_vector` is the model's own sentence vector, of length 1.
    """

    vectors: Tensor
    ids: np.ndarray
    spans: np.ndarray
    text_vector: Tensor


class _Tokenized(NamedTuple):
    head: np.ndarray  # special tokens and the prompt's
    ids: np.ndarray
    tail: np.ndarray
    spans: np.ndarray


@public
class Encoder:
    """A pretrained transformer, by its name on the Hugging Face Hub or by its folder.

    It needs the `transformers` extra, and never runs a repository's own code. Its pooling, later
    layers and window are those of sentence-transformers. The prompts are the model's own unless
    they are given. `name`, `revision` and `checksum` are what a folder records.
    """

    _is_mixed = False

    def __init__(
        self,
        name: str | os.PathLike[str],
        *,
        revision: str | None = None,
        device: str | torch.device = "auto",
        query_prompt: str | None = None,
        passage_prompt: str | None = None,
    ) -> None:
        self.name, self.device = os.fspath(name), find_device(device)
        folder = Path(name).expanduser()
        own = load_pretrained(str(folder) if folder.is_dir() else self.name, revision)
        self.revision, self.checksum = own.revision, own.checksum
        # In what was stored in format 4, these two are None.
        self.pooling: str | None = own.pooling
        self.window: int | None = own.window
        self.query_prompt = own.query_prompt if query_prompt is None else query_prompt
        self.passage_prompt = own.passage_prompt if passage_prompt is None else passage_prompt
        vars(self)["_pretrained"] = own
        self.width: int = own.model[0].get_embedding_dimension()
        self.vector_width = self._check_own_vector()
        if own.revision is None:
            remember_path(self._as_input(), folder)

    def encode(self, texts: Texts, *, query: bool = False) -> list[TokenVectors]:
        """The token vectors of passages or, with `query`, of queries, on the encoder's device.

        A text that is longer than the model can read is encoded in several even parts.
        """
        tokenized = self._tokenized(texts, query)
        windows = [(at, ids) for at, own in enumerate(tokenized) for ids in self._windows(own)]
        states = self._outputs([ids for _, ids in windows], query)
        parts: list[list[tuple[Tensor, Tensor]]] = [[] for _ in tokenized]
        for (at, _), own in zip(windows, states, strict=True):
            parts[at].append(own)
        return list(map(self._joined, tokenized, parts))

    def token_ids(self, texts: Texts) -> list[np.ndarray]:
        """The `ids` that `encode` gives, without running the model."""
        return [own.ids for own in self._tokenized(texts, query=False)]

    def features(self, texts: Texts, *, query: bool = False) -> dict[str, Any]:
        """The model's input for training, with a row for each window of the texts.

        `owners` gives each row's text, and `own_mask` marks the tokens that `encode` keeps.
        """
        tokenized = self._tokenized(texts, query)
        windows = [(at, ids) for at, own in enumerate(tokenized) for ids in self._windows(own)]
        features = self._padded([ids for _, ids in windows], query)
        own_mask = torch.zeros_like(features["attention_mask"])
        for row, (at, ids) in enumerate(windows):
            own_mask[row, len(tokenized[at].head) : len(ids) - len(tokenized[at].tail)] = 1
        owners = torch.tensor([at for at, _ in windows])
        if len(owners.unique()) < len(tokenized):
            raise InputError("a text to train on has no token that the encoder can read")
        return features | {"own_mask": own_mask, "owners": owners}

    def trainable(self) -> Any:
        """A copy of its `SentenceTransformer`, with its prompts."""
        model = copy.deepcopy(self._pretrained.model)
        model.prompts = {"query": self.query_prompt, "document": self.passage_prompt}
        model.default_prompt_name = None
        return model

    @property
    def learnt(self) -> dict[str, Tensor]:
        """The projection and the gates of a fine-tuned encoder. Others have none."""
        return self._pretrained.learnt

    @property
    def vocabulary_size(self) -> int:
        return len(self._pretrained.tokenizer)

    @property
    def batch_tokens(self) -> int:
        """How many tokens it encodes at once. Give `encode` at least so many to keep a GPU busy."""
        if self.device.type != "cuda":
            return _CPU_BATCH_TOKENS
        # It goes by all the memory and not by what is free, so that each run has the same batches.
        room = _GPU_MEMORY_SHARE * torch.cuda.mem_get_info(self.device)[1]
        return min(_MOST_GPU_BATCH_TOKENS, int(room / (_ACTIVATION_BYTES * self.width)))

    def record(self) -> dict[str, Any]:
        """What a folder or a pickle keeps of it."""
        record = {key: getattr(self, key) for key in _RECORDED}
        return record | (
            {key: getattr(self, key) for key in _SINCE_FORMAT_5} if self.pooling else {}
        )

    def renewed(self) -> "Encoder":
        """The same weights and prompts, with the pooling and the window that the model has now."""
        prompts = {"query_prompt": self.query_prompt, "passage_prompt": self.passage_prompt}
        found = Encoder(self._location(), revision=self.revision, device=self.device, **prompts)
        remember_path(replace(found._as_input(), path=self.name), Path(found.name))
        found.name = self.name
        return found

    @classmethod
    def of_record(cls, record: dict[str, Any], device: torch.device, given: Any = None) -> Self:
        """It loads its weights when they are first needed, or else takes those that are `given`."""
        encoder = cls.__new__(cls)
        encoder.__setstate__(record)
        encoder.device = device
        if isinstance(given, cls) and (given.record(), given.device) == (record, device):
            return given
        if given is not None and not (encoder.revision and given == encoder.name):
            found = as_encoder(given, device)
            if encoder.pooling is None:
                loaded = load_pretrained(found._location(), found.revision, as_format_4=True)
            else:
                loaded = found._pretrained
            vars(encoder)["_pretrained"] = encoder._checked(loaded, found.name)
            if encoder.revision is None and found.revision is None:
                remember_path(encoder._as_input(), Path(found._location()))
        return encoder

    @cached_property
    def _pretrained(self) -> Pretrained:
        where = self._location()
        return self._checked(load_pretrained(where, self.revision, self.pooling is None), where)

    def _location(self) -> str:
        if self.revision is not None:
            return self.name
        folder = Path(recall_path(self._as_input()) or self.name).expanduser()
        if not folder.is_dir():
            raise MissingFileError(
                f"this was made with the encoder in the folder {self.name}, which is not there; "
                "say where it is now with encoder=FOLDER"
            )
        return str(folder)

    def _checked(self, found: Pretrained, name: str) -> Pretrained:
        if found.checksum != self.checksum or self.pooling not in (None, found.pooling):
            at = f" at revision {self.revision}" if self.revision else ""
            other = "other weights" if found.checksum != self.checksum else "another pooling"
            raise InputError(
                f"this was made with the encoder {self.name}{at}, and {name} now has {other}; "
                "give the same model, or encode all the texts again"
            )
        return found

    def _check_own_vector(self) -> int:
        """Refuse a model whose vector is not that of sentence-transformers. Gives its width."""
        for query, prompt in (True, self.query_prompt), (False, self.passage_prompt):
            (text,) = self._tokenized([_PROBE], query)
            windows = list(self._windows(text))
            found = normalize(self._outputs(windows[:1], query)[0][1], dim=0)
            wanted = self._pretrained.model.encode(
                _PROBE,
                prompt=prompt,
                device=self.device,
                convert_to_tensor=True,
                show_progress_bar=False,
            )
            if len(windows) == 1 and not float(found @ normalize(wanted, dim=0)) > 0.99:
                raise InputError(
                    f"the encoder {self.name} prepares its texts in a way that riemb does not "
                    "support, so its vectors would not be those of sentence-transformers"
                )
        return len(found)

    def _as_input(self) -> StoredInput:
        return StoredInput(name="encoder", path=self.name, texts_hash=self.checksum)

    def _tokenized(self, texts: Texts, query: bool) -> list[_Tokenized]:
        prompt = self.query_prompt if query else self.passage_prompt
        whole = (text if isinstance(text, str) else " ".join(text) for text in checked_texts(texts))
        if not (given := [(prompt + text).encode(errors="replace").decode() for text in whole]):
            return []
        asked = dict.fromkeys(("return_offsets_mapping", "return_special_tokens_mask"), True)
        found = self._pretrained.tokenizer(given, split_special_tokens=True, verbose=False, **asked)
        tokenized = []
        for at in range(len(given)):
            ids = np.array(found["input_ids"][at], np.int64)
            spans = np.array(found["offset_mapping"][at], np.int64).reshape(-1, 2) - len(prompt)
            own = np.flatnonzero(
                (spans[:, 1] > 0) & ~np.array(found["special_tokens_mask"][at], bool)
            )
            start, end = (own[0], own[-1] + 1) if len(own) else (0, 0)
            tokenized.append(
                _Tokenized(ids[:start], ids[start:end], ids[end:], spans[start:end].clip(0))
            )
        return tokenized

    def _windows(self, text: _Tokenized) -> Iterator[np.ndarray]:
        if not len(text.ids):
            return
        if (room := (self.window or self._pretrained.window) - len(text.head) - len(text.tail)) < 1:
            raise InputError(f"the prompt is longer than the encoder {self.name} can read")
        for part in np.array_split(text.ids, -(-len(text.ids) // room)):
            yield np.concatenate([text.head, part, text.tail])

    @torch.no_grad()
    def _outputs(self, windows: list[np.ndarray], query: bool) -> list[tuple[Tensor, Tensor]]:
        """Each window's token vectors and sentence vector.

        Windows of about the same length share a batch, so that little of it is padding.
        """
        body, *later = self._pretrained.model.to(self.device)
        outputs: dict[int, tuple[Tensor, Tensor]] = {}
        most = self.batch_tokens
        waiting = np.argsort([-len(ids) for ids in windows], kind="stable")
        while len(waiting):
            batch, waiting = np.split(waiting, [max(1, most // len(windows[waiting[0]]))])
            features = self._padded([windows[at] for at in batch], query)
            for key in "input_ids", "attention_mask":
                features[key] = features[key].to(self.device)
            is_mixed = self._is_mixed or uses_bfloat16(self.device)
            with torch.autocast(self.device.type, torch.bfloat16) if is_mixed else nullcontext():
                features = body(features)
            tokens = features["token_embeddings"] = features["token_embeddings"].float()
            for module in later:
                features = module(features)
            for place, at in enumerate(batch):
                outputs[at] = (
                    tokens[place, : len(windows[at])],
                    features["sentence_embedding"][place],
                )
        return [outputs[at] for at in range(len(windows))]

    def _padded(self, windows: list[np.ndarray], query: bool) -> dict[str, Any]:
        sizes = np.array(list(map(len, windows)))
        mask = np.arange(sizes.max()) < sizes[:, None]
        ids = np.full(mask.shape, self._pretrained.tokenizer.pad_token_id or 0)
        ids[mask] = np.concatenate(windows)
        # Some poolings leave the prompt out.
        prompt = self.query_prompt if query else self.passage_prompt
        prompted = self._pretrained.model[0].preprocess([""], prompt=prompt)
        features = {key: prompted[key] for key in prompted.keys() & {"prompt_length"}}
        features["input_ids"] = torch.from_numpy(ids).long()
        return features | {"attention_mask": torch.from_numpy(mask).long()}

    def _joined(self, text: _Tokenized, windows: list[tuple[Tensor, Tensor]]) -> TokenVectors:
        """A long text's vector is the mean of its windows', weighted by their lengths."""
        if not windows:
            tokens = torch.zeros(0, self.width, device=self.device)
            return TokenVectors(tokens, text.ids, text.spans, tokens.new_zeros(self.vector_width))
        total = torch.stack([len(tokens) * vector for tokens, vector in windows]).sum(0)
        inner = [tokens[len(text.head) : len(tokens) - len(text.tail)] for tokens, _ in windows]
        return TokenVectors(torch.cat(inner), text.ids, text.spans, normalize(total, dim=0))

    def __getstate__(self) -> dict[str, Any]:
        return self.record()

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {"pooling": None, "window": None, "vector_width": state["width"]} | state
        vars(self).update({key: state[key] for key in (*_RECORDED, *_SINCE_FORMAT_5)})
        self.device = torch.device("cpu")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The weights never change, so scikit-learn's clones share them."""
        return self

    def __repr__(self) -> str:
        return f"Encoder({self.name!r})"


def uses_bfloat16(device: torch.device) -> bool:
    """Products are taken in bfloat16 from Ampere on. The weights and all results stay float32."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)


def with_precision(encoder: Encoder, bfloat16: bool) -> Encoder:
    """The same encoder. With `bfloat16`, it takes its products so on a CPU too."""
    twin = Encoder.__new__(Encoder)
    vars(twin).update(vars(encoder), _is_mixed=bfloat16)
    return twin


def as_encoder(given: Any, device: str | torch.device, **prompts: str | None) -> Encoder:
    """A name may end in @REVISION."""
    if isinstance(given, Encoder):
        return given
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"expected an Encoder, or the name or folder of one, got {given!r:.60}")
    name, revision = os.fspath(given), ""
    if not Path(name).expanduser().is_dir():
        name, _, revision = name.partition("@")
    return Encoder(name, revision=revision or None, device=device, **prompts)
