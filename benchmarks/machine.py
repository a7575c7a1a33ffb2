"""What a figure was measured on."""

import platform
from importlib.metadata import version
from pathlib import Path


def describe_machine(*packages: str) -> str:
    processor = platform.processor() or platform.machine()
    if (info := Path("/proc/cpuinfo")).exists() and "model name" in (text := info.read_text()):
        processor = text.split("model name", 1)[1].splitlines()[0].strip("\t :")
    versions = ", ".join(f"{name} {version(name)}" for name in ("riemb", "torch", *packages))
    return f"{processor}; Python {platform.python_version()}, {versions}"
