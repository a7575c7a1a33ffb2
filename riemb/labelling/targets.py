"""The labels that a classifier is given, in any of their usual forms, as one matrix."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.io.headers import listed
from riemb.text.given import given_labels
from riemb.text.labels import is_list, plain_split
from riemb.text.source import as_cell

# How the labels were given, which is how predictions come back.
ONE, LISTS, MATRIX = "one", "lists", "matrix"


class Targets(NamedTuple):
    classes: list[Any]  # sorted
    form: str
    rows: list[int]  # the texts that are labelled
    truth: Tensor  # (labelled texts, classes)
    size: int  # of all the texts that are not held out


def read_targets(
    labels: Any, splits: Iterable[str | None] | None, skip_rare: bool
) -> tuple[Targets, dict[int, list[Any]]]:
    """The targets of the texts to learn from, and the labels of the test split by their rows.

    None, NaN and a blank mean that a text is not labelled. An empty list is a labelled text.
    """
    form, given, classes = given_classes(labels)
    names = [None] * len(given) if splits is None else list(map(as_cell, splits))
    if len(names) != len(given):
        raise InputError(f"got {len(names)} splits for {len(given)} labels")
    tested = (row for row, name in enumerate(names) if plain_split(name) == "test")
    held_out = {row: given[row] for row in tested if given[row] is not None}
    given = [own for row, own in enumerate(given) if row not in held_out]
    if held_out and all(own is None for own in given):
        raise InputError(
            "every labelled row is in the test split, which is held out; to train on them, set "
            "data.split_column=none"
        )
    if form != MATRIX:
        classes = sorted({label for own in given for label in own or ()})
    columns = {label: column for column, label in enumerate(classes)}
    rows = [row for row, own in enumerate(given) if own is not None]
    truth = np.zeros((len(rows), len(classes)), bool)
    for place, row in enumerate(rows):
        truth[place, [columns[label] for label in given[row]]] = True
    targets = Targets(classes, form, rows, torch.from_numpy(truth), len(given))
    return _checked(targets, skip_rare), held_out


def given_classes(labels: Any) -> tuple[str, list[Any], list[Any]]:
    """The form, each text's list of labels or None, and all the classes."""
    if labels is None:
        raise InputError("a classifier requires y to be passed, but the target y is None")
    labels = labels.toarray() if hasattr(labels, "toarray") else labels
    is_table = getattr(labels, "ndim", 1) == 2 and labels.shape[1] > 1
    if is_table and np.isin(matrix := np.asarray(labels), (0, 1)).all():
        return MATRIX, [np.flatnonzero(row).tolist() for row in matrix], [*range(matrix.shape[1])]
    values = given_labels(labels)
    return LISTS if any(map(is_list, values)) else ONE, *_with_classes(values)


def _with_classes(values: list[Any]) -> tuple[list[Any], list[Any]]:
    def present(own: Any) -> list[Any]:
        plain = (one.item() if hasattr(one, "item") else one for one in own)
        return [one for one in plain if (as_cell(one) or "").strip()]

    given = [present(own) if is_list(own) else present([own]) or None for own in values]
    classes = {label for own in given for label in own or ()}
    if not any(all(isinstance(one, kind) for one in classes) for kind in (str, int | float)):
        kinds = sorted({type(label).__name__ for label in classes})
        raise InputError(f"labels must be all strings or all numbers, and these are {kinds}")
    if any(isinstance(label, float) and not label.is_integer() for label in classes):
        raise InputError("these labels are continuous numbers, and a classifier needs classes")
    return given, sorted(classes)


def _checked(targets: Targets, skip_rare: bool) -> Targets:
    if not targets.classes:
        raise InputError("no text has a label; label at least two texts for each class")
    common = targets.truth.sum(0) >= 2
    rare = [str(one) for one, kept in zip(targets.classes, common, strict=True) if not kept]
    if rare and len(targets.classes) > 1 and not (skip_rare and targets.form != MATRIX):
        raise InputError(
            f"each class needs at least two examples, and {len(rare)} of {len(targets.classes)} "
            f"have only one or none: {listed(rare)}. Label more texts, or leave these labels out "
            "with skip_rare=true, or in Python skip_rare=True"
        )
    if common.sum() < 2:
        raise InputError(
            "a classifier needs at least two classes with two examples each, and these labels have "
            f"only one class or none: {listed(list(map(str, targets.classes)))}"
        )
    truth = targets.truth[:, common]
    # A text that has lost its only labels is no example of having none.
    stays = truth.any(1) | ~targets.truth.any(1)
    return targets._replace(
        classes=[one for one, kept in zip(targets.classes, common, strict=True) if kept],
        rows=np.array(targets.rows)[stays.numpy()].tolist(),
        truth=truth[stays],
    )
