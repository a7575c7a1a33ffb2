"""Model cards, and folders from a local server that answers as the Hugging Face Hub does."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch

import riemb

COMMIT = "c0" * 20


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves the folder that it gives as owner/name. Its `fetched` lists the downloads."""
    from huggingface_hub import constants, hf_api

    root, fetched = tmp_path / "served", []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            files = {p.relative_to(root).as_posix(): p for p in root.rglob("*") if p.is_file()}
            path, content = self.path.partition("?")[0], None
            if path.startswith("/api/models/owner/name/tree"):
                listed = [
                    {
                        "type": "file",
                        "path": name,
                        "size": p.stat().st_size,
                        "oid": etag(p.read_bytes()),
                    }
                    for name, p in files.items()
                ]
                content = json.dumps(listed).encode()
            elif path.startswith("/api/models/owner/name"):
                siblings = [{"rfilename": name} for name in files]
                content = json.dumps(
                    {"id": "owner/name", "sha": COMMIT, "siblings": siblings}
                ).encode()
            elif (name := path.removeprefix(f"/owner/name/resolve/{COMMIT}/")) in files:
                content = files[name].read_bytes()
                fetched.append(name)
            self.send_response(404 if content is None else 200)
            self.send_header("Content-Length", str(len(content or b"")))
            self.send_header("ETag", f'"{etag(content or b"")}"')
            self.send_header("X-Repo-Commit", COMMIT)
            if content is None:
                self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD() or b"")

        def log_message(self, *_):
            pass

    def etag(content):
        return hashlib.sha1(content).hexdigest()

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(hf_api.api, "endpoint", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.delenv("RIEMB_OFFLINE")
        yield root, fetched
        server.shutdown()


def test_a_model_opens_from_the_hub_and_then_offline(hub, train, cli, monkeypatch):
    root, fetched = hub
    model = train(output=root, evaluate=False)
    (root / "large.bin").write_text("not riemb's")
    assert torch.equal(riemb.load("hf://owner/name").words.points, model.words.points)
    assert "large.bin" not in fetched
    assert cli("neighbors", f"checkpoint=hf://owner/name@{COMMIT}", "word=cat")[0] == 0
    for address, words in [
        ("hf://owner/other", "cannot download"),
        ("hf://owner/name/inner", "not riemb's"),
        ("hf://owner", "expected hf://"),
        ("hf://owner/name/../..", "expected hf://"),
    ]:
        assert words in cli("neighbors", f"checkpoint={address}", "word=cat")[2]
    monkeypatch.setenv("RIEMB_OFFLINE", "1")
    fetched.clear()
    assert (riemb.load("hf://owner/name").knows("cat"), fetched) == (True, [])


def test_a_change_to_an_index_from_the_hub_stays_out_of_the_cache(hub, encoder):
    riemb.index(encoder, ["cat", "iron"]).save(hub[0] / "inner")
    index = riemb.load("hf://owner/name/inner")
    index.add(["fig"])
    with pytest.raises(ValueError, match="no folder yet"):
        index.save()
    assert (len(index), len(riemb.load("hf://owner/name/inner"))) == (3, 2)


def test_the_example_of_each_card_runs_from_the_hub(hub, train, topics, transformer, capsys):
    from huggingface_hub import ModelCard

    model = train(task="clustering")
    classifier = riemb.Classifier(encoder=transformer).fit(*topics)
    made = model, riemb.index(model, ["a cat"]), classifier, riemb.cluster(topics[0], 3, model)
    for at, one in enumerate(made):
        one.save(hub[0] / str(at))
    for at in range(len(made)):
        card = ModelCard.load(hub[0] / str(at) / "README.md")
        assert card.data.library_name == "riemb"
        assert str(transformer.parent) not in card.text
        assert '"dim": ' in card.text
        assert ("nmi" in card.text, "macro_f1" in card.text) == (at == 0, at == 2)
        code = re.search("```python(.*?)```", card.text, re.DOTALL)[1].replace("a word", "cat")
        capsys.readouterr()
        exec(code.replace("FOLDER", f"hf://owner/name/{at}"))
        assert capsys.readouterr().out.startswith("[")


def test_a_card_follows_its_folder_until_it_is_edited(train, tmp_path):
    train(output=tmp_path, evaluate=False)
    card = tmp_path / "README.md"
    assert "nmi" not in card.read_text()
    model = train(output=tmp_path, task="clustering")
    assert "nmi" in card.read_text()
    card.write_text(edited := card.read_text().replace("Embeddings", "Mine"))
    riemb.index(model, ["cat"]).save(tmp_path, overwrite=True)
    assert card.read_text() == edited


def test_an_index_in_its_own_data_folder_does_not_read_its_card(cli, transformer):
    Path("notes").mkdir()
    Path("notes/a.txt").write_text("the cat")
    for _ in range(2):
        out = cli(
            "index", "data.path=notes", "output=notes", f"encoder={transformer}", "sync=true"
        )[1]
        assert "1 documents" in out
