#!/usr/bin/env bash
# Runs the service benchmark. In a checkout it first installs the peers' Python packages. In a bundle, python3 must
# have those in peers/requirements.txt, and GEMMD_PYTRITON must name a folder where nvidia-pytriton is installed.
#
# Usage: run.sh FOLDER_OF_PROGRAMS [FLAGS]    (--help lists the flags)
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=$(dirname "$(dirname "$here")")
bin=${1:?Usage: run.sh FOLDER_OF_PROGRAMS [FLAGS]}
shift
command=("$bin/gemmd-service-bench" --peers="$here/peers" "$@")

install_peers() {
  # shellcheck source=tools/environment.sh
  source "$root/tools/environment.sh"
  use_python "$root" service "$here/peers/requirements.txt"
  export GEMMD_PYTRITON=${GEMMD_PYTRITON:-$root/build/venv/service/pytriton}
  # Only the server in this wheel is used, and its dependencies would hold NumPy back.
  [[ -d $GEMMD_PYTRITON ]] ||
    pip install --quiet --disable-pip-version-check --no-deps --target "$GEMMD_PYTRITON" nvidia-pytriton==0.7.0 >&2 ||
    echo "Triton could not be installed; it needs glibc 2.35 or later." >&2
}

# PyTorch is gigabytes, so it is installed only for a run that needs it.
if [[ -f $root/tools/environment.sh ]] && "${command[@]}" --needs-python 2>/dev/null | grep -qx yes; then
  install_peers
fi
exec "${command[@]}"
