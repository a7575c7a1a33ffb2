#!/usr/bin/env bash
# Creates .venv in the checkout and installs riemb into it, unless that is already done.
#   scripts/setup.sh [EXTRAS]      for example: scripts/setup.sh dev
# PYTHON names the interpreter. RIEMB_TORCH names the torch to install first; the default is the
# release that riemb is tested on. pip's own variables, such as PIP_INDEX_URL, apply.
set -euo pipefail
cd "$(dirname "$0")/.."

extras="${1:-}"
python="${PYTHON:-python3}"
stamp=".venv/installed-${extras:-base}"
if cmp -s pyproject.toml "$stamp" || { [ -z "$extras" ] && cmp -s pyproject.toml .venv/installed-dev; }; then
    exit 0
fi

if [ ! -x .venv/bin/pip ]; then
    "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' || {
        echo "riemb needs Python 3.11, 3.12 or 3.13; name one with PYTHON=..." >&2
        exit 1
    }
    "$python" -m venv .venv
fi
# Python compiles the few modules that it imports far sooner than pip compiles them all.
compile=--no-compile
if [ -n "${PYTHONDONTWRITEBYTECODE:-}" ]; then
    compile=--compile
fi
echo "Installing riemb into .venv; this takes a few minutes the first time." >&2
if ! .venv/bin/pip show --quiet torch 2>/dev/null; then
    .venv/bin/pip install --quiet "$compile" "${RIEMB_TORCH:-torch==2.13.0}"
fi
.venv/bin/pip install --quiet "$compile" --editable ".${extras:+[$extras]}"
cp pyproject.toml "$stamp"
