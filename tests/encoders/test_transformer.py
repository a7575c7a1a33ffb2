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
    folder = shutil.copytree(transformer, tmp_path / "prompted")
    prompts = {"prompts": {"query": "query: ", "document": "passage: "}}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    prompted = riemb.Encoder(folder)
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
