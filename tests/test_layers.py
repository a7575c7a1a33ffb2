"""The rules of `docs/architecture.md` that a reader of one file cannot check."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "riemb"
# A package imports only from those before it.
LAYERS = """errors runtime io text datasets graphs geometry sampling engines config store pooling
recipes training ranking analysis model encoders search checkpoints maps labelling nn evaluation
sweeps api estimators sentence_transformers finetuning cli"""
LAYERS = LAYERS.split()
MODULES = {
    path.relative_to(PACKAGE): ast.parse(path.read_text("utf-8"))
    for path in PACKAGE.rglob("*.py")
    if not path.relative_to(PACKAGE).parts[0].startswith("_")
}


def imports(tree):
    """The dotted names from riemb, wherever the import stands."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = ((prefix + alias.name).split(".") for alias in node.names)
            yield from (name[1:] for name in names if name[0] == "riemb" and name[1:])


def module_of(name):
    candidates = (Path(*name[:size]).with_suffix(".py") for size in range(len(name), 0, -1))
    return next((path for path in candidates if path in MODULES), None)


def calls(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call)]


def test_each_part_imports_only_from_the_layers_below_it():
    upward = [
        (str(path), name)
        for path, tree in MODULES.items()
        for name in imports(tree)
        if LAYERS.index(name[0]) > LAYERS.index(path.parts[0].removesuffix(".py"))
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_cycle():
    graph = {path: set(map(module_of, imports(tree))) for path, tree in MODULES.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= MODULES.keys()


def private_uses(tree, private):
    """The `private` names that a module imports, or reads from an object other than its own."""
    found = {name[-1] for name in imports(tree) if re.match("_[a-z]", name[-1], re.IGNORECASE)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr in private:
            found |= set() if ast.unparse(node.value) in ("self", "cls", "super()") else {node.attr}
    return found


def private_definitions(tree):
    nodes = [n for n in ast.walk(tree) if not isinstance(getattr(n, "ctx", None), ast.Load)]
    names = {getattr(node, field, "") for node in nodes for field in ("id", "attr", "name")}
    # Hydra's `_target_` is no private name.
    return {name for name in names if re.fullmatch("_[A-Za-z].*[^_]", name or "")}


def test_no_module_uses_the_private_names_of_another():
    defined = {path: private_definitions(tree) for path, tree in MODULES.items()}
    everywhere = set().union(*defined.values()) - {"_fields"}  # public, on a named tuple
    assert private_uses(ast.parse("model._checksum"), everywhere) == {"_checksum"}
    used = {str(path): private_uses(MODULES[path], everywhere - defined[path]) for path in MODULES}
    # That one is numba's.
    assert {path: names for path, names in used.items() if names} == {
        "runtime/compiling.py": {"_cache"}
    }


def importers(*modules):
    wanted = {Path(module) for module in modules}
    return {
        path.as_posix()
        for path, tree in MODULES.items()
        if wanted & set(map(module_of, imports(tree))) and path not in wanted
    }


@pytest.mark.parametrize("family", ["senses", "subwords", "cbow", "glove", "sphere_pretraining"])
def test_training_knows_no_family(family):
    users = importers(f"recipes/{family}.py")
    assert "recipes/registry.py" in users
    assert not any(user.startswith(("training/", "engines/", "sampling/")) for user in users)


def test_the_tools_know_no_kind_of_encoder():
    users = importers("encoders/words.py", "encoders/token_densities.py")
    assert users == {"encoders/choice.py", "sentence_transformers.py"}


def test_only_the_storage_opens_sqlite():
    users = {
        path.as_posix()
        for path, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Import) and node.names[0].name == "sqlite3"
    }
    assert users == {"search/storage.py", "search/database.py", "search/encoded_passages.py"}
    assert importers("search/database.py") == {"search/storage.py", "search/index.py"}


def test_the_architecture_names_every_part_and_few_lie_at_the_top():
    page = (PACKAGE.parent / "docs" / "architecture.md").read_text("utf-8")
    assert {path.parts[0].removesuffix(".py") for path in MODULES} == set(LAYERS)
    assert [name for name in LAYERS if f"`{name}`" not in page] == []
    assert sum(len(path.parts) == 1 for path in MODULES) <= 8


def test_a_refusal_is_a_user_error():
    plain = [
        f"{path}:{call.lineno}"
        for path, tree in MODULES.items()
        for call in calls(tree)
        if ast.unparse(call.func) in ("ValueError", "KeyError", "OSError", "FileNotFoundError")
    ]
    assert plain == []


@pytest.mark.parametrize("bug", [KeyError, ValueError])
def test_a_bug_keeps_its_traceback(cli, monkeypatch, bug):
    def load(*_, **__):
        raise bug("words")

    monkeypatch.setattr("riemb.load", load)
    with pytest.raises(bug):
        cli("neighbors", "checkpoint=run", "word=cat")


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("neighbors checkpoint=run word=cat", "hydra numba scipy sklearn riemb.engines.choice"),
        ("train data.path=text.txt train.epochs=1 output=new", "scipy.optimize sklearn triton"),
    ],
)
def test_a_command_imports_only_what_it_uses(train, command, unused, tmp_path):
    train(output=tmp_path / "run", evaluate=False)
    (tmp_path / "text.txt").write_text("cat dog fox\n" * 9)
    program = "import sys, riemb.cli; riemb.cli.main(); print(*sys.modules)"
    words = [sys.executable, "-c", program, *command.split()]
    words += ["device=cpu"] * command.startswith("train")
    loaded = subprocess.check_output(words, cwd=tmp_path, text=True).split()
    assert "geoopt" in loaded
    assert not set(loaded) & set(unused.split())
