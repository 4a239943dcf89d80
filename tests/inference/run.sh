#!/usr/bin/env bash
# Installs Triton's own clients from PyPI, and tests the Open Inference Protocol with them.
#
# Usage: run.sh FOLDER_OF_PROGRAMS
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$here/../../build
# shellcheck source=tools/environment.sh
source "$here/../../tools/environment.sh"

use_environment "$here/environment.yml" "$build/env-inference"
use_venv "$build/venv/inference" "$here/requirements.txt"
analyzer=$build/venv/inference/analyzer
[[ -d $analyzer ]] || python -m pip install --quiet --disable-pip-version-check --target "$analyzer" \
  --platform manylinux_2_38_x86_64 --no-deps perf-analyzer==2.60.0

glibc=$build/env-inference/x86_64-conda-linux-gnu/sysroot/lib64
PERF_ANALYZER=$(printf '%s\n' "$glibc/ld-linux-x86-64.so.2" --library-path "$glibc:$build/env-inference/lib" \
  "$analyzer/perf_analyzer/bin/perf_analyzer") PATH=$1:$PATH exec python -m pytest -q -p no:cacheprovider "$here"
