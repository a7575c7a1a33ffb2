"""The README.md of a folder, which the Hugging Face Hub shows as its model card."""

import json
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from tabulate import tabulate

from riemb.io.own_files import signed
from riemb.io.terminal import printable
from riemb.store.contents import DOCUMENTS, HEAD, TYPED_LABELS
from riemb.store.heads import read_head_facts
from riemb.store.run_files import read_manifest, read_metrics

# For each kind of folder: what it is, and how it is used.
_KINDS = {
    "model": ("Embeddings", 'neighbors("a word")'),
    "index": ("A search index", 'passages("a query", k=3)'),
    "classifier": ("A text classifier", 'predict(["a new text"])'),
    "encoder": ("A fine-tuned encoder", 'encode(["a new text"])'),
    "clusters": ("Clusters of texts", 'predict(["a new text"])'),
}
_WITH_TEXTS = ("predictions.csv", "doubts.csv", "documents.csv", "clusters.csv", "map.html")


class Card(NamedTuple):
    kind: str
    settings: dict[str, Any]
    scores: dict[str, dict[str, float]]
    held: str  # what the folder gives away of the data
    encoder: dict[str, Any] | None  # its record


def run_card(folder: Path) -> Card:
    manifest = read_manifest(folder)
    files, encoder = manifest["files"], manifest.get("encoder")
    settings = {"tokenizer": manifest["tokenizer"]}
    settings |= {"dim": encoder["dim"], "rank": encoder["rank"]} if encoder else {}
    settings |= {} if encoder else {"geometry": manifest["geometry"]}
    settings |= {} if HEAD in files else _training(manifest)
    kind, scores, held = "model", read_metrics(folder), ["the vocabulary"]
    if HEAD in files:
        kind = (head := read_head_facts(folder))["kind"]
        if kind == "classifier":
            settings |= {"classes": len(head["classes"]), "penalty": head["penalty"]}
            systems = {"cross-validation": "f1", "cross-validation, TF-IDF": "tfidf_f1"}
            scores = {name: {"macro_f1": fmean(head[key])} for name, key in systems.items()}
        else:
            settings["k"] = len(head["keywords"])
    if settings.get("model", {}).get("objective") == "edge_softmax":
        held.append("the edges")
    if DOCUMENTS in files:
        held.append("the documents' ids and labels")
    if settings.get("model", {}).get("densities"):
        held.append("each document's word counts")
    typed = sorted(path.name for path in folder.glob(TYPED_LABELS.format("*")))
    if named := [name for name in _WITH_TEXTS if name in files] + typed:
        held.append(
            f"**the texts of rows and all their other columns, in {', '.join(named)}**. To share "
            "it without those, upload the folder that `riemb export checkpoint=FOLDER "
            "output=SHARED` writes"
        )
    return Card(kind, settings, scores, "; ".join(held), encoder and encoder.get("record"))


def _training(manifest: dict[str, Any]) -> dict[str, Any]:
    if manifest["identity"] is None and not manifest["inputs"]:
        return {"derived_from": manifest["derived_from"]}
    stored, kept = manifest["settings"], ("epochs", "sphere_epochs", "window", "subsample")
    chosen = {group: stored[group] for group in ("model", "optimizer")}
    chosen["train"] = {key: stored["train"].get(key) for key in kept}
    return {"seed": stored["seed"]} | {
        group: {key: value for key, value in own.items() if value is not None}
        for group, own in chosen.items()
    }


def card_text(card: Card) -> str:
    (title, use), encoder, settings = _KINDS[card.kind], card.encoder, card.settings
    lines = ["---", "library_name: riemb", f"tags: [riemb, {card.kind}]"]
    if encoder:
        on_hub = encoder["revision"] is not None
        if on_hub:
            lines.append(f"base_model: {json.dumps(encoder['name'])}")
        name = encoder["name"] if on_hub else Path(encoder["name"]).name
        settings = {"encoder": encoder | {"name": name}} | settings
    lines += ["---", "", f"# {title}, made with riemb", ""]
    lines += [f"Of the data, this folder holds {card.held}.", "", "## Use", ""]
    if encoder:
        lines += ["It needs riemb's `transformers` extra.", ""]
    lines += ["```python", "import riemb", ""]
    opener, hub = ("Encoder", "") if card.kind == "encoder" else ("load", "hf://")
    lines += [f'{card.kind} = riemb.{opener}("FOLDER")  # or "{hub}OWNER/NAME"']
    lines += [f"print({card.kind}.{use})", "```", "", "## Scores", ""]
    rows = [
        (printable(task), printable(name), f"{value:.4g}")
        for task, own in card.scores.items()
        for name, value in own.items()
    ]
    table = tabulate(rows, ["task", "measure", "score"], disable_numparse=True) if rows else ""
    lines += ["```text", table, "```"] if rows else ["None are stored."]
    lines += ["", "## Settings", "", "```json", json.dumps(settings, indent=2), "```", "", ""]
    return signed("\n".join(lines))
