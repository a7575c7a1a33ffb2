import json
import pickle
import shutil
import sys

import pytest
import torch
from tiny_transformer import WINDOW, save_tiny_transformer
from torch.testing import assert_close

import riemb


def test_token_vectors_are_the_model_s_and_a_batch_changes_nothing(encoder, transformer):
    from transformers import AutoModel, AutoTokenizer

    texts = ["The cat", "", "gold of the fox " * 5]
    found = encoder.encode(texts)
    given = AutoTokenizer.from_pretrained(transformer)("The cat", return_tensors="pt")
    states = AutoModel.from_pretrained(transformer)(**given).last_hidden_state[0].detach()
    assert_close(found[0].vectors, states[1:-1])
    assert_close(found[0].text_vector, torch.nn.functional.normalize(states.mean(0), dim=0))
    assert found[0].spans.tolist() == [[0, 3], [4, 7]]
    assert (len(found[1].vectors), found[1].text_vector.any()) == (0, False)


def test_a_long_text_is_encoded_to_its_end(encoder):
    (found,) = encoder.encode([text := "cat " * (3 * WINDOW) + "zinc"])
    assert len(found.vectors) == len(found.ids) == 3 * WINDOW + 1
    assert text[slice(*found.spans[-1])] == "zinc"


def test_a_special_token_in_a_text_stays_text(encoder):
    assert len(encoder.encode(["[SEP]"])[0].ids) > 1


def test_a_model_s_own_prompts_are_used_and_are_no_tokens_of_the_text(
    encoder, transformer, tmp_path
):
    from sentence_transformers.sentence_transformer.modules import Pooling

    prompts = {"query": "query: ", "document": "passage: "}
    with_modules(transformer, tmp_path, Pooling(32), prompts=prompts)
    prompted = riemb.Encoder(tmp_path)
    for is_query, prompt in (True, "query: "), (False, "passage: "):
        (found,) = prompted.encode(["cat dog"], query=is_query)
        assert_close(found.vectors, encoder.encode([prompt + "cat dog"])[0].vectors[2:])
        assert found.spans.tolist() == [[0, 3], [4, 7]]


def test_a_repository_s_code_never_runs(transformer, tmp_path):
    folder = shutil.copytree(transformer, tmp_path / "custom")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.A", "AutoModel": "own.B"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match="never runs"):
        riemb.Encoder(folder)
    assert not (tmp_path / "ran").exists()


def test_a_pickle_holds_no_weights_and_refuses_others(tmp_path):
    stored = pickle.dumps(riemb.Encoder(save_tiny_transformer(tmp_path)))
    assert len(stored) < 1000
    assert len(pickle.loads(stored).encode(["cat"])) == 1
    save_tiny_transformer(tmp_path, seed=1)
    with pytest.raises(ValueError, match="other weights"):
        pickle.loads(stored).encode(["cat"])


@pytest.mark.parametrize(
    ("name", "words"), [("nobody/nothing", "RIEMB_OFFLINE"), (".", "cannot load the encoder")]
)
def test_what_is_no_encoder_is_refused(cli, topics_file, name, words):
    status, _, log = cli("index", f"data.path={topics_file}", f"encoder={name}", "output=out")
    assert status == 1
    assert words in log


def test_without_the_extra_it_says_what_to_install(cli, topics_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    for command in "index", "classify", "cluster":
        log = cli(command, f"data.path={topics_file}", "encoder=any", "output=out")[2]
        assert "pip install 'riemb[transformers]'" in log


@pytest.mark.pretrained
def test_minilm_finds_a_passage_that_shares_no_word_with_the_query(monkeypatch, tmp_path):
    from sentence_transformers import SentenceTransformer

    monkeypatch.delenv("RIEMB_OFFLINE")
    name = "sentence-transformers/all-MiniLM-L6-v2"
    texts = ["Bake the loaf until golden", "My automobile needs new brakes", "Owls hunt by night"]
    riemb.index(None, texts, encoder=name).save(tmp_path)
    index = riemb.load(tmp_path)
    assert len(index.encoder.revision) == 40
    for method in "hybrid", "words":
        assert [index.search(q, 1, method)[0][0] for q in ("bread", "car repair", "birds")] == [
            0,
            1,
            2,
        ]
    own = torch.stack([text.text_vector for text in index.encoder.encode(texts)])
    assert_close(own, SentenceTransformer(name, device="cpu").encode(texts, convert_to_tensor=True))


def with_modules(transformer, folder, *later, window=None, prompts=None):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Transformer

    modules = [Transformer(str(transformer), max_seq_length=window), *later]
    model = SentenceTransformer(modules=modules, prompts=prompts, device="cpu")
    model.save(str(folder), create_model_card=False)
    return model


@pytest.mark.parametrize("kind", ["dense", "max", "weightedmean", "without prompt", "cls and max"])
def test_the_vector_is_that_of_sentence_transformers(transformer, tmp_path, kind):
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling

    later = {
        "dense": [Pooling(32), Dense(32, 12)],
        "without prompt": [Pooling(32, include_prompt=False)],
        "cls and max": [Pooling(32, ("cls", "max"))],
    }.get(kind) or [Pooling(32, kind)]
    model = with_modules(transformer, tmp_path, *later, prompts={"query": "query: the "})
    encoder, texts = riemb.Encoder(tmp_path), ["cat", "the gold of the fox"]
    for query, encode in (True, model.encode_query), (False, model.encode_document):
        found = torch.stack([text.text_vector for text in encoder.encode(texts, query=query)])
        assert_close(found, encode(texts, normalize_embeddings=True, convert_to_tensor=True))
    assert riemb.index(encoder, texts).search("gold fox")[0][0] == 1
    assert sorted(riemb.cluster(texts, 2, encoder).labels) == [0, 1]


def test_the_window_is_the_one_that_the_model_was_trained_with(transformer, tmp_path):
    from sentence_transformers.sentence_transformer.modules import Pooling

    with_modules(transformer, tmp_path, Pooling(32))
    (tmp_path / "sentence_bert_config.json").write_text('{"max_seq_length": 4}')
    whole, part = riemb.Encoder(tmp_path).encode(["cat dog tin fig", "cat dog"])
    assert_close(whole.vectors[:2], part.vectors)


def test_another_pooling_is_refused_for_what_was_stored(transformer, tmp_path):
    from sentence_transformers.sentence_transformer.modules import Pooling

    with_modules(transformer, tmp_path, Pooling(32, "cls"))
    stored = pickle.dumps(riemb.Encoder(tmp_path))
    with_modules(transformer, tmp_path, Pooling(32, "mean"))
    with pytest.raises(ValueError, match="another pooling"):
        pickle.loads(stored).encode(["cat"])


@pytest.mark.parametrize("kind", ["roberta", "t5"])
def test_other_architectures_read_a_long_text(transformer, tmp_path, kind):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(transformer, model_max_length=10**30)
    tokenizer.save_pretrained(tmp_path)
    if kind == "roberta":
        shape = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
        config = transformers.RobertaConfig(vocab_size=200, max_position_embeddings=34, **shape)
        transformers.RobertaModel(config).save_pretrained(tmp_path)
    else:
        config = transformers.T5Config(vocab_size=200, d_model=8, d_ff=8, num_layers=1, num_heads=1)
        transformers.T5EncoderModel(config).save_pretrained(tmp_path)
    assert len(riemb.Encoder(tmp_path).encode(["cat " * 64])[0].vectors) == 64


def test_static_embeddings_and_missing_weights_are_refused(transformer, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer

    static = StaticEmbedding(Tokenizer.from_file(f"{transformer}/tokenizer.json"), embedding_dim=4)
    SentenceTransformer(modules=[static]).save(str(tmp_path / "static"), create_model_card=False)
    with pytest.raises(ValueError, match="begins with a StaticEmbedding"):
        riemb.Encoder(tmp_path / "static")
    config = shutil.copytree(transformer, tmp_path / "deeper") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 2}))
    with pytest.raises(ValueError, match="lacks some of its weights"):
        riemb.Encoder(config.parent)


@pytest.mark.parametrize(
    ("folder", "card", "prompt"),
    [
        ("e5-small-v2", "", "query: "),
        ("model", "# E5-base-v2\n", "query: "),
        ("BAAI_bge-small-en-v1.5", "", "Represent this sentence"),
    ],
)
def test_a_known_models_prompts_are_found_in_a_folder(transformer, tmp_path, folder, card, prompt):
    (shutil.copytree(transformer, tmp_path / folder) / "README.md").write_text(card)
    assert riemb.Encoder(tmp_path / folder).query_prompt.startswith(prompt)
