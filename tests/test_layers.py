"""The rules of `docs/architecture.md` that a reader of one file cannot check."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from riemb.geometry import MatrixManifold
from riemb.geometry import __dict__ as geometry

PACKAGE = Path(__file__).parents[1] / "riemb"
LAYERS = [
    "errors",
    "devices",
    "compiling",
    "io",
    "text",
    "datasets",
    "geometry",
    "recipes",
    "sampling",
]
LAYERS += [
    "engines",
    "training",
    "runs",
    "queries",
    "model",
    "nn",
    "indexing",
    "aligning",
    "evaluation",
    "reporting",
]
LAYERS += ["watching", "api", "estimators", "cli"]
MODULES = {
    path.relative_to(PACKAGE): ast.parse(path.read_text("utf-8"))
    for path in PACKAGE.rglob("*.py")
    if not path.relative_to(PACKAGE).parts[0].startswith("_")
}


def imported_parts(node):
    """Without those that serve annotations alone."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        names = ((prefix + alias.name).split(".") for alias in node.names)
        yield from (name[1] for name in names if name[0] == "riemb" and len(name) > 1)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_parts(child)


def calls(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call)]


def test_each_part_imports_only_from_the_layers_below_it():
    upward = [
        (str(path), other)
        for path, tree in MODULES.items()
        for other in set(imported_parts(tree)) - {"__version__"}
        if LAYERS.index(other) > LAYERS.index(path.parts[0].removesuffix(".py"))
    ]
    assert upward == []


def test_only_geometry_asks_a_manifold_for_its_class():
    manifolds = {
        name
        for name, kind in geometry.items()
        if isinstance(kind, type) and issubclass(kind, MatrixManifold)
    }
    asking = [
        f"{path}:{call.lineno}"
        for path, tree in MODULES.items()
        for call in calls(tree)
        if path.parts[0] != "geometry" and ast.unparse(call.func) in ("isinstance", "issubclass")
        if manifolds & {node.id for node in ast.walk(call.args[1]) if isinstance(node, ast.Name)}
    ]
    assert asking == []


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

    monkeypatch.setattr("riemb.model.load", load)
    with pytest.raises(bug):
        cli("neighbors", "checkpoint=run", "word=cat")


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("neighbors checkpoint=run word=cat", "hydra numba scipy sklearn riemb.engines"),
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
