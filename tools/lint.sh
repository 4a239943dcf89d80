#!/usr/bin/env bash
# Checks the format of all code and lints it. Called by ./dev, which puts the linters on PATH.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

files() { git ls-files --cached --others --exclude-standard -- "$@"; }
mapfile -t cpp < <(files '*.cc' '*.h' '*.cu' '*.cuh')
mapfile -t shell < <(files '*.sh' dev .ci/run)
mapfile -t python < <(files '*.py')
mapfile -t python_source < <(files '*.py' ':!tests')

if [[ ${1:-} == --fix ]]; then
  clang-format -i "${cpp[@]}"
  buf format --write proto
  ruff format --no-cache "${python[@]}"
  exit
fi

clang-format --dry-run --Werror "${cpp[@]}"
buf format --diff --exit-code proto
buf lint proto
shellcheck --external-sources "${shell[@]}"
ruff format --no-cache --check "${python[@]}"
ruff check --no-cache "${python[@]}"
mypy --strict --cache-dir=build/mypy "${python_source[@]}"
files '*.cc' '*.cu' | xargs python tools/tidy.py
echo "Lint is clean."
