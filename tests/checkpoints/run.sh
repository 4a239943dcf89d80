#!/usr/bin/env bash
# Tests gemmd and gemmctl on checkpoints that the formats' own packages write, and on two real models. The first
# run installs PyTorch and those packages (6 GB) and downloads the models (0.8 GB).
#
# Usage: run.sh FOLDER_OF_PROGRAMS [PYTEST FLAGS]
#        run.sh --samples    write again the small checkpoints that the C++ tests read
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=${here%/tests/checkpoints}
# shellcheck source=tools/environment.sh
source "$root/tools/environment.sh"
use_python "$root" checkpoints "$here/requirements.txt"

# Only their Python code is used, so a wheel for another version of Python will do.
older=$root/build/venv/checkpoints/older
if ! cmp -s "$here/requirements-older.txt" "$older/.installed"; then
  python -m pip install --quiet --upgrade --no-deps --only-binary=:all: --python-version=3.11 --target="$older" \
    --requirement "$here/requirements-older.txt"
  cp "$here/requirements-older.txt" "$older/.installed"
fi

export TORCHDYNAMO_DISABLE=1 # Compiling takes far longer than these small layers do.
if [[ $1 == --samples ]]; then exec python "$here/make_samples.py"; fi
PATH=$(realpath "$1"):$PATH exec python -m pytest -p no:cacheprovider "$here" "${@:2}"
