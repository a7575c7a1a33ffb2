import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(path.parent.relative_to(ROOT).parts).replace("configs", "riemb.configs")
        for pattern in ("riemb/**/*.py", "configs/**/*.yaml", "configs/**/*.py")
        for path in ROOT.glob(pattern)
    }
    assert found == set(listed)
