import pytest
import torch
from tiny_transformer import WIDTH
from torch.testing import assert_close

from riemb.nn import DensityPooling, density_score
from riemb.pooling.pool import pool, within_spans


def test_it_pools_as_an_index_does_and_scores_as_one():
    layer, tokens, weights = DensityPooling(9, 6, 3), torch.randn(4, 10, 9), torch.rand(4, 10)
    factors, queries = layer(tokens, weights), layer.project(torch.randn(1, 5, 9))
    assert_close(factors, pool(layer.project(tokens), weights, 3), atol=1e-4, rtol=0)
    assert_close(density_score(queries, factors)[0], within_spans(queries[0], factors).mean(0))


def test_gradients_are_those_of_finite_differences():
    layer = DensityPooling(5, 4, 2).double()
    given = [torch.randn(2, 6, 5), torch.rand(2, 6) + 0.5, torch.randn(3, 2, 4)]

    def both(tokens, weights, queries):
        return (factors := layer(tokens, weights)), density_score(queries, factors)

    assert torch.autograd.gradcheck(both, [part.double().requires_grad_() for part in given])


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize(
    "tokens",
    [torch.eye(6), torch.eye(6)[:2], torch.ones(5, 6), torch.zeros(3, 6)],
    ids=["equal eigenvalues", "fewer than the rank", "copies", "zeros"],
)
def test_gradients_stay_finite(tokens, autocast):
    layer, tokens = DensityPooling(6, 6, 3), tokens[None].clone().requires_grad_()
    with torch.autocast("cpu", enabled=autocast):
        factors = layer(tokens)
        score = density_score(layer.project(torch.randn(1, 2, 6)), factors)
    (score.sum() + (factors * torch.randn(6, 3)).sum()).backward()
    assert factors.dtype == torch.float32
    assert tokens.grad.abs().max() < 1e4
    assert layer.projection.weight.grad.abs().max() < 1e4


def test_padding_changes_nothing():
    layer, tokens = DensityPooling(6, 5, 3), torch.randn(1, 4, 6, requires_grad=True)
    padded = torch.cat([tokens, torch.full((1, 3, 6), torch.nan)], 1)
    results = layer(tokens), layer(padded, torch.arange(7)[None] < 4)
    assert_close(*results)
    assert_close(*(torch.autograd.grad(one.sum(), tokens) for one in results))


def test_a_model_that_was_saved_with_the_pooling_module_opens(transformer, topics, tmp_path):
    import sentence_transformers as st
    from sentence_transformers.sentence_transformer import modules

    from riemb.sentence_transformers import DensityPooling

    body, texts = modules.Transformer(str(transformer)), topics[0]
    head = DensityPooling(WIDTH, len(body.tokenizer), dim=WIDTH // 2, rank=4)
    model = st.SentenceTransformer(modules=[body, head], device="cpu")
    embeddings = model.encode(["cat", *texts[:3]])
    assert embeddings.shape == (4, model.get_embedding_dimension()) == (4, 16 * 17 // 2)
    assert_close(model.encode(["cat"])[0], embeddings[0])
    model.save(str(tmp_path / "saved"))
    loaded = st.SentenceTransformer(str(tmp_path / "saved"), device="cpu", trust_remote_code=True)
    assert_close(loaded.encode(["cat", *texts[:3]]), embeddings, atol=0, rtol=0)
