#!/usr/bin/env bash
# Installs the Python client with its test tools, or runs pytest on what was installed.
#
# Usage: run.sh FOLDER_OF_PROGRAMS --install | PYTEST_ARGUMENT...
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
PATH=$(realpath "$1"):$PATH
export OMP_NUM_THREADS=1
shift

if [[ ${1:-} == --install ]]; then
  # shellcheck source=tools/environment.sh
  source "$root/tools/environment.sh"
  use_python_client "$root" client
  exec python -c 'import gemmd.torch'
fi
exec "$root/build/venv/client/bin/python" -m pytest "$@"
