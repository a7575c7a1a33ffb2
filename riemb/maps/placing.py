"""`riemb.draw_map`: places texts in the plane by an encoder's points."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from riemb.encoders.base import TextEncoder
from riemb.encoders.choice import HasEncoder, fitted_encoder
from riemb.errors import InputError
from riemb.io.outputs import choose_format
from riemb.io.safe_files import check_free, written_aside
from riemb.maps import drawing
from riemb.model import Model
from riemb.text.bags import Texts
from riemb.text.labels import as_text
from riemb.text.passes import in_blocks, passes_over, sample_rows
from riemb.text.rows import whole_text
from riemb.text.source import Document


def point_features(encoder: TextEncoder, points: Tensor) -> Tensor:
    """A few numbers for each of the encoder's points, on the CPU."""
    manifold, _ = encoder.point_geometry
    return drawing.main_components(manifold.invariant_features(points).float().cpu())


def make_map(
    encoder: TextEncoder,
    title: str,
    documents: Iterable[Document],
    count: int,
    groupings: Mapping[str, Sequence[object]],
    seed: int,
    threads: int | None,
) -> drawing.Map:
    """Of a sample of so many documents. Each grouping has an entry for every one of them."""
    rows = sample_rows(count, drawing.MOST_POINTS, seed)
    wanted = set(rows)
    shown = [document for row, document in enumerate(documents) if row in wanted]
    texts = [document.text for document in shown]
    blocks = in_blocks(texts, "placing", True, len(texts))
    points = torch.cat([encoder.points(block, threads) for block in blocks])
    return drawing.Map(
        title=title,
        total=count,
        places=drawing.lay_out(point_features(encoder, points), seed),
        names=[one.id or f"row {row + 1}" for row, one in zip(rows, shown, strict=True)],
        texts=list(map(whole_text, texts)),
        groupings={
            name: [_name(groups[row]) for row in rows] for name, groups in groupings.items()
        },
    )


def _name(group: object) -> str | None:
    return as_text(group if group is None or isinstance(group, list) else str(group))


def draw_map(
    model: Model | HasEncoder,
    texts: Texts,
    output: str | os.PathLike[str],
    labels: Iterable[object] | None = None,
    *,
    seed: int = 0,
    overwrite: bool = False,
) -> None:
    """Draw the texts as an `.html` page or a `.png` picture, coloured by their `labels`.

    `model` is a `Model`, an `Index`, a `Classifier` or `Clusters`.
    """
    path = Path(output).expanduser()
    kind = choose_format(path, {".html": ["html"], ".png": ["png"]}, "html")
    check_free(path, overwrite)
    with passes_over(texts) as passes:
        groups = [None] * passes.size if labels is None else list(labels)
        if len(groups) != passes.size:
            raise InputError(f"got {len(groups)} labels for {passes.size} texts")
        # A table of words is weighted by these texts; any other encoder is used as it is.
        if isinstance(model, HasEncoder) and not model.text_encoder.pools_counts:
            encoder = model.text_encoder
        else:
            encoder = fitted_encoder(model, None, passes, {"seed": seed}, keeps_manifold=True)
        chart = make_map(
            encoder, path.stem, passes.source.read(), passes.size, {"label": groups}, seed, None
        )
    with written_aside(path) as draft:
        (drawing.write_page if kind == "html" else drawing.write_picture)(chart, draft)
