import subprocess
import sys
from pathlib import Path

import pytest

from riemb.config.keywords import group_options


@pytest.mark.skipif(sys.platform != "linux", reason="Triton is built for Linux only")
@pytest.mark.wide
def test_the_gpu_script_runs_end_to_end_at_toy_size():
    script = Path(__file__).parents[1] / "benchmarks" / "gpu.py"
    report = subprocess.check_output([sys.executable, script, "--toy"], text=True)
    assert "Kernel tests pass" in report
    text_models = set(group_options("model")) - {"inclusion", "poincare", "factorization"}
    assert report.count("| yes |") == len(text_models) + 2
    assert "| grassmann | " in report
