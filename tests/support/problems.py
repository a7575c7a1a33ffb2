"""Small problems for the engines, from the keywords of `riemb.train`."""

from itertools import islice

import torch

from riemb.config.keywords import settings_and_code
from riemb.datasets.corpora import named_source
from riemb.engines.probe import small_problem
from riemb.engines.problem import Execution
from riemb.training.resolution import resolve


def make_recipe(keywords):
    family, _, recipe, _ = resolve(*settings_and_code(keywords))
    return family.stages(recipe, range(1))[-1].recipe


def make_problem(keywords, device="cpu", words=12, frozen=False):
    recipe = make_recipe({"window": 2, "negatives": 2, "relative_margin": 0.1} | keywords)
    recipe = recipe.with_frozen_words() if frozen else recipe
    execution = Execution(torch.device(device), 1, keywords.get("batch_size", 64))
    return small_problem(recipe, execution, words)


def first_posts(count):
    """Of 20 Newsgroups."""
    return [post.text for post in islice(named_source("20news").read(), count)]


def label(case):
    return "-".join(getattr(value, "__name__", str(value)) for value in case.values())


def assert_on_manifolds(problem):
    for table in problem.tables.values():
        table.manifold.assert_check_point_on_manifold(table.weight)


# The parts that the thesis's own models do not use.
LATER_CASES = [
    {"model": "cbow", "dim": 100},
    {"model": "pv_dm", "dim": 19, "optimizer": "adagrad", "lr": 0.05},
    {"model": "glove", "dim": 100},
    {"model": "poincare_glove", "dim": 15, "max_gradient_norm": 0.5},
    {"model": "poincare_glove", "dim": 16, "similarity": "squared_distance", "optimizer": "sgd"},
    {"model": "gaussian", "dim": 100},
    {"model": "gaussian", "dim": 15, "similarity": "expected_likelihood", "optimizer": "adam"}
    | {"with_documents": True},
    {"model": "elliptical", "dim": 100, "relative_margin": 1.0},
    {"model": "jose_words", "dim": 100, "subwords": True},
    {"model": "grassmann", "dim": 20, "r1": 2, "subwords": True},
    {"model": "pv_dm", "dim": 9, "subwords": True, "max_gradient_norm": 100},
    {"model": "grassmann", "dim": 20, "r1": 2, "r2": 1, "optimizer": "adagrad"},
]
