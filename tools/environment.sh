# shellcheck shell=bash
# Installs conda-forge environments without root. Sourced by ./dev.

micromamba_release=https://github.com/mamba-org/micromamba-releases/releases/download/2.3.3-0

# Downloads micromamba from its makers to the path $1, and checks it against their published checksum.
fetch_micromamba() {
  local url=${GEMMD_MICROMAMBA_RELEASE:-$micromamba_release}/micromamba-linux-64 published actual
  echo "Fetching $url" >&2
  mkdir -p "$(dirname "$1")"
  if ! curl -fsSL --retry 2 -o "$1.download" "$url" || ! published=$(curl -fsSL --retry 2 "$url.sha256"); then
    echo "Could not download micromamba. Put micromamba, mamba or conda on PATH, and try again." >&2
    return 1
  fi
  actual=$(sha256sum <"$1.download")
  if [[ ${actual:0:64} != "${published:0:64}" ]]; then
    rm "$1.download"
    echo "The micromamba that was downloaded does not match its published checksum." >&2
    return 1
  fi
  chmod +x "$1.download"
  mv "$1.download" "$1"
}

# Prints the package manager to use. If PATH has none, it is fetched to the path $1.
package_manager() {
  type -P micromamba || type -P mamba || type -P conda || { [[ -x $1 ]] || fetch_micromamba "$1" && echo "$1"; }
}

# Makes the folder $2 match the environment file $1, and puts its programs first on PATH.
use_environment() {
  local file=$1 prefix=$2 manager packages wanted
  if [[ $(uname -sm) != "Linux x86_64" ]]; then
    echo "gemmd builds on x86-64 Linux, and this is $(uname -sm)." >&2
    return 1
  fi
  # An environment has its own path written into it, so a checkout that has moved needs a new one.
  wanted=$(realpath -m "$prefix" && cat "$file")
  if [[ ! -f $prefix/.installed || $(<"$prefix/.installed") != "$wanted" ]]; then
    manager=$(package_manager "$(dirname "$prefix")/build/micromamba") || return 1
    mapfile -t packages < <(sed -n '/^dependencies:/,$ s/^  - \([^ ]*\).*/\1/p' "$file")
    echo "Installing ${file##*/} into $prefix" >&2
    rm -rf "$prefix"
    "$manager" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" >&2
    echo "$wanted" >"$prefix/.installed"
  fi
  export PATH=$prefix/bin:$PATH
}

# Makes the virtual environment $1 hold the PyPI packages that the files after it pin, on top of the Python on PATH,
# and puts its programs first on PATH.
use_venv() {
  local venv=$1
  shift
  if ! cmp -s <(cat "$@") "$venv/.installed"; then
    echo "Installing Python packages into $venv" >&2
    python -m venv --clear --system-site-packages "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "${@/#/--requirement=}" >&2
    cat "$@" >"$venv/.installed"
  fi
  export PATH=$venv/bin:$PATH
}

# Makes build/venv/$2 in the checkout $1 hold the PyPI packages that the file $3 pins, and puts its programs first
# on PATH.
use_python() {
  use_environment "$1/tools/python-environment.yml" "$1/.env-python"
  use_venv "$1/build/venv/$2" "$3"
}

# Likewise, but with PyTorch for the CPU, pytest and the checkout's Python client, whose messages are generated
# afresh. The file $3 is optional.
use_python_client() {
  use_environment "$1/tests/python/environment.yml" "$1/.env-torch"
  use_venv "$1/build/venv/$2" "$1/tests/python/requirements.txt" "${@:3}"
  python -m pip install --quiet --disable-pip-version-check --no-build-isolation --editable "$1/client/python" >&2
}
