"""Rewrites each table in docs/results.md that follows a `riemb report` command, from its output.

Run it from the checkout after changing benchmarks/results. The tests check that it changes nothing.
"""

import io
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path

from riemb.cli import main

PAGE = Path("docs/results.md")
_REPORTED = re.compile(r"^(riemb (report .*format=markdown)\n```\n\n)(?:\|.*\n)*", re.MULTILINE)


def refreshed(page: str) -> str:
    def report(match: re.Match[str]) -> str:
        with redirect_stdout(io.StringIO()) as table:
            main(shlex.split(match[2]))
        return match[1] + table.getvalue().split("\n\n")[0].rstrip("\n") + "\n"

    return _REPORTED.sub(report, page)


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text("utf-8")), "utf-8")
