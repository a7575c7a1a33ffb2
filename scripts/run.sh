#!/usr/bin/env bash
# Sets riemb up, then trains the Grassmann model on the built-in corpus.
# Arguments go to `riemb train`.
set -euo pipefail
checkout="$(cd "$(dirname "$0")/.." && pwd)"
bash "$checkout/scripts/setup.sh"
exec "$checkout/.venv/bin/riemb" train model=grassmann "$@"
