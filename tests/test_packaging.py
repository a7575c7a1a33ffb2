import os
import shutil
import subprocess
import sys
import sysconfig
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


def test_a_clone_finds_its_configs_without_being_installed(tmp_path):
    """After `pip install .`, `python -m riemb` in the clone runs the clone's package."""
    for folder in "riemb", "configs":
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.nb?"))
    # -S leaves out the hook of the editable install, which would supply the configs.
    command = [sys.executable, "-S", "-m", "riemb", "train", "model=grassmann", "--cfg", "job"]
    variables = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib")}
    assert "r2: 3" in subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)
