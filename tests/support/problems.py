"""Small problems for the engines, from the keywords of `riemb.train`."""

import torch

from riemb.engines.problem import Execution, Problem
from riemb.runs.configuration import settings_from_keywords
from riemb.runs.own_parts import OwnParts
from riemb.runs.resolution import resolve


def make_recipe(keywords):
    own = {key: value for key, value in keywords.items() if callable(value)}
    settings = settings_from_keywords(keywords | dict.fromkeys(own, "tests.own"))
    return resolve(settings, OwnParts(**own)).recipe


def make_problem(keywords, device="cpu", words=9, frozen=False):
    recipe = make_recipe({"window": 2, "negatives": 2, "relative_margin": 0.1} | keywords)
    recipe = recipe.with_frozen_words() if frozen else recipe
    execution = Execution(torch.device(device), 1, keywords.get("batch_size", 64))
    return Problem.start(recipe, execution, 0, words=words, documents=3)


def label(case):
    return "-".join(getattr(value, "__name__", str(value)) for value in case.values())


def assert_on_manifolds(problem):
    for table in problem.tables.values():
        table.manifold.assert_check_point_on_manifold(table.weight)
