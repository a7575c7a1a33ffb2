"""Runs sentence-transformers' trainer on mined batches."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from riemb.encoders.pretrained import silenced
from riemb.encoders.transformer import Encoder, uses_bfloat16
from riemb.finetuning.mining import Batch
from riemb.runtime.extras import needing
from riemb.sentence_transformers import DensityLoss

with needing("transformers", "fine-tuning"):
    import accelerate  # noqa: F401
    from datasets import Dataset
    from safetensors.torch import load_file, save_file
    from sentence_transformers import (
        SentenceTransformerTrainer,
        SentenceTransformerTrainingArguments,
    )
    from transformers import PrinterCallback, ProgressCallback, TrainerCallback

_HEAD = "head.safetensors"
# The projection and the gates learn so many times faster than the transformer.
_FASTER = {r"pooling\.projection": 3, "gates": 10}
_CHECKS, _SAVED_STEPS = 2, 50
_CPU_GROUPS = 3  # of passages of like length, which need less padding


class Arguments(SentenceTransformerTrainingArguments):
    @property
    def n_gpu(self) -> int:
        """A batch cannot be divided, so several GPUs need a process each."""
        return min(super().n_gpu, 1)


class _Trainer(SentenceTransformerTrainer):
    def add_model_card_callback(self, *_: Any) -> None:
        """riemb writes the card, which quotes no text."""


def arguments(folder: Path, device: torch.device, lr: float, seed: int, progress: bool) -> Any:
    return Arguments(
        str(folder),
        per_device_train_batch_size=1,  # a row of the data set is a whole batch
        num_train_epochs=1,
        learning_rate=lr,
        learning_rate_mapping={name: lr * times for name, times in _FASTER.items()},
        warmup_steps=0.1,
        use_cpu=device.type == "cpu",
        # Where a CPU has these instructions, a step takes less than half as long.
        bf16=uses_bfloat16(device)
        or (device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()),
        ddp_find_unused_parameters=False,
        ddp_timeout=86_400,  # the others wait while the first process encodes the corpus
        dataloader_pin_memory=False,
        save_steps=_SAVED_STEPS,
        save_total_limit=1,
        logging_strategy="no",
        disable_tqdm=not progress,
        report_to="none",
        seed=seed,
    )


def free_upper_layers(model: Any, count: int | None) -> None:
    """Only so many layers of the transformer learn, by default half. There is no dropout."""
    lists = (part for part in model[0].modules() if isinstance(part, nn.ModuleList))
    layers = max(lists, key=len, default=[model[0]])
    model[0].requires_grad_(False)
    for layer in list(layers)[-(count or -(-len(layers) // 2)) :]:
        layer.requires_grad_(True)
    for part in model.modules():
        if isinstance(part, nn.Dropout):
            part.p = 0


def train(
    loss: DensityLoss,
    encoder: Encoder,
    batches: list[Batch],
    plan: Any,
    check: Callable[[int], Any],
) -> None:
    """It goes on from any checkpoint. The first process calls `check` halfway, and at the end."""

    class Events(TrainerCallback):
        def on_step_end(self, _: Any, state: Any, control: Any, **__: Any) -> None:
            step, steps = state.global_step, state.max_steps
            if state.is_world_process_zero and (step * _CHECKS) % steps < _CHECKS:
                check(step)
            # The trainer's checkpoint lacks the loss's own weights, so they are written first.
            if state.is_world_process_zero and (control.should_save or step == steps):
                (folder := Path(plan.output_dir, f"checkpoint-{step}")).mkdir(exist_ok=True)
                save_file(loss.head.state_dict(), folder / _HEAD)

    class Bar(ProgressCallback):
        def on_log(self, *_: Any, **__: Any) -> None:
            return

    model, last = loss.model, _last_whole_checkpoint(plan.output_dir)
    if last:
        loss.head.load_state_dict(load_file(Path(last, _HEAD)))
    rows = Dataset.from_dict({"batch": range(len(batches))})
    collator = _Collator(encoder, batches, _CPU_GROUPS if plan.use_cpu else 1)
    trainer = _Trainer(model, plan, rows, loss=loss, data_collator=collator)
    for printer in PrinterCallback, ProgressCallback:
        trainer.remove_callback(printer)
    for callback in [Events] if plan.disable_tqdm else [Bar, Events]:
        trainer.add_callback(callback)
    with silenced():
        trainer.train(resume_from_checkpoint=last)


def _last_whole_checkpoint(folder: str) -> str | None:
    """The trainer writes its state last."""
    states = Path(folder).glob("checkpoint-*/trainer_state.json")
    whole = sorted((path.parent for path in states), key=lambda p: int(p.name.split("-")[1]))
    return str(whole[-1]) if whole else None


class _Collator:
    valid_label_columns = ("label",)

    def __init__(self, encoder: Encoder, batches: list[Batch], groups: int) -> None:
        self._encoder, self._batches, self._groups = encoder, batches, groups

    def __call__(self, rows: list[dict[str, int]]) -> dict[str, Any]:
        (batch,) = (self._batches[row["batch"]] for row in rows)
        groups = filter(len, np.array_split(np.array(batch.passages, object), self._groups))
        columns = [self._encoder.features(batch.queries, query=True)]
        columns += [self._encoder.features(list(group)) for group in groups]
        named = {f"c{at}_{key}": own[key] for at, own in enumerate(columns) for key in own}
        return named | {"label": torch.tensor(batch.labels)}
