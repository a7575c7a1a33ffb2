"""scikit-learn transformers."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from riemb.analysis.isotropy import count_components, principal_components, remove_top
from riemb.api import train
from riemb.config.keywords import group_options
from riemb.encoders.choice import given_or_trained
from riemb.encoders.word_tables import can_embed, pooling_words
from riemb.errors import InputError
from riemb.labelling.fitted import opened
from riemb.model import Model
from riemb.nn import InvariantFeatures
from riemb.text.bags import Texts
from riemb.text.passes import passes_over

__all__ = ["AllButTheTop", "DocumentEmbedder"]


class DocumentEmbedder(TransformerMixin, BaseEstimator):
    """Texts to ordinary features: `fit` trains a model, `model_`, and `transform` embeds with it.

    A parameter that is None takes the model's default. `settings` holds any other keywords of
    `riemb.train`. The features are those of `riemb.nn.InvariantFeatures`.

    In place of a model's name, `model` may be a trained `Model` or its path. Then nothing is
    trained, and a model of words alone gives the texts' densities.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = "jose",
        *,
        dim: int | None = None,
        r1: int | None = None,
        r2: int | None = None,
        epochs: int | None = None,
        min_count: int | None = None,
        seed: int = 0,
        threads: int | None = None,
        device: str = "auto",
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.dim = dim
        self.r1 = r1
        self.r2 = r2
        self.epochs = epochs
        self.min_count = min_count
        self.seed = seed
        self.threads = threads
        self.device = device
        self.settings = settings

    def fit(self, X: Texts, y: object = None) -> Self:
        if isinstance(X, str):
            raise InputError("expected a list of texts, got one string; put it in a list")
        chosen = {
            name: value for name, value in self.get_params(deep=False).items() if value is not None
        }
        if not isinstance(self.model, str) or _is_path(self.model):
            settings = chosen.pop("settings", {}) | chosen
            with passes_over(X) as texts:
                words = given_or_trained(
                    opened(settings.pop("model")), texts.source, False, settings
                )
                blocks = texts.blocks("counting tokens")
                self.model_ = Model.of(words if can_embed(words) else pooling_words(words, blocks))
            return self
        others = {"with_documents": True, "progress": False, **chosen.pop("settings", {})}
        self.model_ = train(X, **others | chosen)
        return self

    def fit_transform(self, X: Any, y: object = None) -> np.ndarray:
        # A generator can be read only once.
        texts = list(X) if isinstance(X, Iterator) else X
        return self.fit(texts).transform(texts)

    def transform(self, X: Texts) -> np.ndarray:
        check_is_fitted(self)
        features, points = self._features(), self.model_.embed(X)
        return torch.cat([features(block).cpu() for block in points.split(1024)]).numpy()

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"riemb{at}" for at in range(self._features().out_features)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _features(self) -> InvariantFeatures:
        return InvariantFeatures(self.model_.geometry.documents or self.model_.geometry.words)


def _is_path(model: str) -> bool:
    return model not in group_options("model") and Path(model).expanduser().exists()


class AllButTheTop(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Removes the mean, `mean_`, and the strongest principal components, `components_`.

    By default it removes about d / 100 of them, and at least one.
    """

    def __init__(self, components: int | None = None) -> None:
        self.components = components

    def fit(self, X: Any, y: object = None) -> Self:
        vectors = self._checked(X, reset=True, ensure_min_samples=2, ensure_min_features=2)
        mean, _, directions = principal_components(vectors)
        count = count_components(self.components, *vectors.shape)
        self.mean_, self.components_ = mean.numpy(), directions[:count].numpy()
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return remove_top(
            self._checked(X, reset=False), torch.tensor(self.mean_), torch.tensor(self.components_)
        ).numpy()

    def _checked(self, X: Any, **checks: Any) -> torch.Tensor:
        array = validate_data(
            self, X, dtype=[np.float64, np.float32], order="C", force_writeable=True, **checks
        )
        return torch.from_numpy(array)
