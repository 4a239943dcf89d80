#!/usr/bin/env bash
# Builds deploy/Dockerfile from the bundle with buildah, on a base that holds nothing but this machine's
# glibc and a shell, and runs a checked load inside it. It needs no registry and no Docker engine.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
type -P buildah >/dev/null || { echo "This test needs buildah; install your distribution's package." >&2; exit 1; }

work=$(mktemp -d)
export BUILDAH_ISOLATION=chroot
images() { buildah --storage-driver=vfs --root="$work/store" --runroot="$work/run" "$@"; }
trap 'images rm --all >/dev/null; images rmi --all --force >/dev/null; rm -rf "$work"' EXIT

mkdir -p "$work/base/bin"
cp /bin/bash "$work/base/bin"
ldd /bin/bash build/bundle/gemmd/bin/{gemmd,gemmctl} | grep -o '\s/\(usr/\)\?lib[^ ]*' | sort -u | xargs cp -L --parents -t "$work/base"
base=$(images from scratch)
images copy --quiet "$base" "$work/base" /
images commit --quiet "$base" localhost/base >/dev/null
images build --quiet --build-arg BASE=localhost/base -f deploy/Dockerfile -t localhost/gemmd build/bundle/gemmd >/dev/null

# shellcheck disable=SC2016  # The container's shell expands these.
images run "$(images from --pull=never localhost/gemmd)" -- /bin/bash -ec '
  [[ $EUID != 0 ]]
  coproc gemmd --listen=127.0.0.1:0 --metrics-listen=none --device=cpu
  trap "kill $COPROC_PID" EXIT
  read -r greeting <&"${COPROC[0]}"
  gemmctl --server="${greeting##* }" load --shape=256x256 --store-as=int4 --requests=100'
echo "1 passed, 0 failed"
