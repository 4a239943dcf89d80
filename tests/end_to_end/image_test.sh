#!/usr/bin/env bash
# Builds deploy/Dockerfile from a bundle with buildah, on a base that holds nothing but this machine's
# glibc and a shell, and runs a checked load inside it. It needs no registry and no Docker engine.
#
# Usage: image_test.sh BUNDLE_FOLDER
set -euo pipefail
bundle=$(realpath "$1")
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
type -P buildah >/dev/null || { echo "This test needs buildah; install your distribution's package." >&2; exit 1; }

work=$(mktemp -d)
export BUILDAH_ISOLATION=chroot
images() { buildah --storage-driver=vfs --root="$work/store" --runroot="$work/run" "$@"; }
trap 'images rm --all >/dev/null; images rmi --all --force >/dev/null; rm -rf "$work"' EXIT

mkdir -p "$work/base/bin"
cp /bin/bash "$work/base/bin"
ldd /bin/bash "$bundle"/bin/{gemmd,gemmctl} | grep -o '\s/\(usr/\)\?lib[^ ]*' | sort -u | xargs cp -L --parents -t "$work/base"
base=$(images from scratch)
images copy --quiet "$base" "$work/base" /
images commit --quiet "$base" localhost/base >/dev/null
images build --quiet --pull-never --build-arg BASE=localhost/base -f deploy/Dockerfile -t localhost/gemmd "$bundle" >/dev/null
images images --format '{{.Name}} {{.Size}}' localhost/gemmd

# The container shares this machine's network, so its entry point's listeners move to loopback.
mapfile -t entrypoint < <(images inspect --format '{{range .OCIv1.Config.Entrypoint}}{{println .}}{{end}}' localhost/gemmd |
  sed '/^$/d; s/0\.0\.0\.0:.*/127.0.0.1:0/')

images run "$(images from --pull=never localhost/gemmd)" -- /bin/bash -s "${entrypoint[@]}" <<'SCRIPT'
set -eu
fail() { echo "$1" >&2; exit 1; }
[[ $EUID != 0 ]] || fail "The image runs as root."
shopt -s globstar
for path in / /opt/**; do [[ ! -w $path ]] || fail "The server could change $path."; done
[[ $(echo /opt/gemmd/bin/*) == "/opt/gemmd/bin/gemmctl /opt/gemmd/bin/gemmd" ]] || fail "The image has other programs."

coproc { exec "$@" --device=cpu; }
server=$COPROC_PID
trap 'kill $server' EXIT
read -r greeting <&"${COPROC[0]}"
[[ $greeting =~ 127\.0\.0\.1:[0-9]+ ]] || fail "The server said: $greeting"
gemmctl --server="${BASH_REMATCH[0]}" load --shape=256x256 --store-as=int4 --requests=100

trap - EXIT
kill "$server"
wait "$server" || fail "After SIGTERM, the exit status was $?."
SCRIPT
echo "1 passed, 0 failed"
