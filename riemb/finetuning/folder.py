"""The folder of a fine-tuned encoder: a model of sentence-transformers, with one more file."""

import shutil
from pathlib import Path
from typing import Any

from riemb.encoders.pretrained import DENSITY_FILE
from riemb.encoders.transformer import Encoder
from riemb.errors import ExistingFileError
from riemb.io.outputs import check_folder_name
from riemb.store.model_cards import Card, card_text

# Until the run ends, it holds the checkpoints and the texts.
WORK = ".riemb-checkpoints"


def check_output(folder: Path, overwrite: bool) -> None:
    check_folder_name(folder)
    if (folder / DENSITY_FILE).exists():
        if not overwrite:
            raise ExistingFileError(
                f"{folder} exists; choose another output, or set overwrite=true"
            )
    elif folder.exists() and (
        folder.is_file() or {path.name for path in folder.iterdir()} - {WORK}
    ):
        raise ExistingFileError(f"{folder} is not empty, and holds no fine-tuned encoder")


def publish(
    best: Path, folder: Path, first: Encoder, settings: dict[str, Any], scores: dict[int, float]
) -> None:
    by_step = {f"held-out queries, step {step}": {"ndcg@10": own} for step, own in scores.items()}
    held = "no text, but weights that were trained on it"
    card = card_text(Card("encoder", settings, by_step, held, first.record()))
    (best / "README.md").write_text(card, "utf-8")
    # This one goes first, so that overwrite=true can finish an interrupted copy.
    shutil.copy(best / DENSITY_FILE, folder)
    shutil.copytree(best, folder, dirs_exist_ok=True)
