import pytest

from riemb.config.custom import CustomCode
from riemb.config.keywords import settings_from_keywords
from riemb.text.given import memory_source
from riemb.training.plan import make_plan
from riemb.training.processes import Processes
from riemb.training.resolution import resolve


def resolved(**keywords):
    return resolve(settings_from_keywords(keywords)).family.settings


@pytest.mark.parametrize(
    ("model", "margins"), [("long_matrix", (0.1 / 4, 0.3 / 6)), ("grassmann", (0.1 * 2, 0.3 * 2))]
)
def test_default_margins_follow_the_ranks(model, margins):
    settings = resolved(
        model=model,
        objective="hinge",
        r1=4,
        r2=9,
        relative_margin=0.1,
        relative_document_margin=0.3,
    )
    assert (settings.model.margin, settings.model.document_margin) == pytest.approx(margins)


def test_a_given_margin_is_absolute():
    assert resolved(model="long_matrix", r1=4, margin=0.15).model.margin == 0.15


def test_threads_honour_slurms_allocation(monkeypatch, train):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert train(threads=None).settings.train.threads == 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"model": "jose", "r2": 3}, "r2=3.*rank must be 1"),
        ({"model": "grassmann", "similarity": "cosine"}, "not defined on the grassmann manifold"),
        ({"objective": "joint_hinge", "with_documents": False}, "needs model.with_documents"),
        ({"objective": "joint_hinge", "document_margin": 0.3}, "one margin"),
        ({"model": "grassmann", "objective": "logistic"}, "scores of any size and sign"),
        ({"model": "lie", "margin": 0.2}, "no margins"),
        ({"model": "lie", "dim": 50}, "matrix_size in place of model.dim"),
        ({"model": "lie", "manifold": "euclidean", "matrix_size": 5}, "not model.matrix_size"),
        ({"lr": float("nan")}, "optimizer.lr must be a positive number"),
        ({"epochs": 2.5}, "train.epochs"),
        ({"epoch": 2}, "did you mean epochs"),
        ({"model": "word2vec"}, "model must be one of"),
    ],
)
def test_settings_that_make_no_sense_are_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        resolved(**keywords)


def test_a_plan_fills_in_what_is_unset_and_leaves_the_given_settings_alone(topics):
    given = settings_from_keywords({"model": "grassmann", "lr": 0.06})
    plan = make_plan(given, memory_source(topics[0]), CustomCode(), Processes())
    assert given == settings_from_keywords({"model": "grassmann", "lr": 0.06})
    assert [stage.epochs for stage in plan.stages] == [range(180), range(180, 200)]
    assert [stage.recipe.optimizer.lr for stage in plan.stages] == [0.06, 0.01]
    assert [stage.recipe.table("documents").manifold.rank for stage in plan.stages] == [1, 3]
    assert plan.identity["train.epochs"] == 200


def test_a_gpu_that_is_not_there_is_refused(train):
    with pytest.raises(ValueError, match="not available"):
        train(device="cuda:99")
