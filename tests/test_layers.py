import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "riemb"
LAYERS = [
    ["text", "geometry", "settings", "devices"],
    ["inputs"],
    ["training", "storage", "analysis"],
    ["model", "warm_start"],
    ["sentences", "postprocessing", "induction", "exporting", "nn"],
    ["evaluation", "reporting"],
    ["pipeline", "configuration"],
    ["api"],
    ["estimators", "cli"],
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = ((prefix + alias.name).split(".") for alias in node.names)
            yield from (name[1] for name in names if name[0] == "riemb" and len(name) > 1)


def test_each_part_imports_only_from_the_layers_below_it():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if not own.startswith("__") and own != "configs":
            others = set(imported_parts(path)) - {own, "__version__"}
            upward += [(path.name, other) for other in others if LEVELS[other] >= LEVELS[own]]
    assert upward == []
