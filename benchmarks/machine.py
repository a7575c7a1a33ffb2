"""What a figure was measured on, and what a process costs there."""

import os
import platform
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path


def describe_machine(*packages: str) -> str:
    processor = platform.processor() or platform.machine()
    if (info := Path("/proc/cpuinfo")).exists() and "model name" in (text := info.read_text()):
        processor = text.split("model name", 1)[1].splitlines()[0].strip("\t :")
    versions = ", ".join(f"{name} {version(name)}" for name in ("riemb", "torch", *packages))
    return f"{processor}; Python {platform.python_version()}, {versions}"


def run_python(arguments: list[str], env: dict[str, str] | None = None) -> tuple[float, float, str]:
    """A process's seconds, its peak resident gigabytes, and its standard output."""
    start = time.perf_counter()
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as job:
        output = job.stdout.read()
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit(f"python {' '.join(arguments)} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e9, output
