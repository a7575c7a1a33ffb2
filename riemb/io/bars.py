"""Progress bars for work that may or may not take long."""

import sys
from typing import Any

from tqdm import tqdm


def bar(title: str, unit: str, shown: bool, **options: Any) -> tqdm:
    """It appears after two seconds."""
    pause = 0.5 if sys.stderr.isatty() else 10  # a log should not fill with redrawn bars
    return tqdm(
        desc=title, unit=f" {unit}", delay=2, mininterval=pause, disable=not shown, **options
    )
