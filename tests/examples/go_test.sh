#!/usr/bin/env bash
# Builds the Go example against Debian's Go libraries, with stubs generated from our .proto, and runs it.
#
# Usage: go_test.sh HOST:PORT
set -euo pipefail
example=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../examples/go" && pwd)
libraries=/usr/share/gocode
# By itself, Debian's gRPC takes protobuf 1.3, which panics on today's stubs.
packages=(golang-go golang-google-grpc-dev golang-github-golang-protobuf-1-5-dev protoc-gen-go protoc-gen-go-grpc)

if ! dpkg --verify "${packages[@]}" >/dev/null; then
  echo "This test needs: apt-get install ${packages[*]}" >&2
  exit 1
fi

workspace=$(mktemp -d)
trap 'rm -rf "$workspace"' EXIT
mkdir -p "$workspace/src/example"
cd "$workspace/src/example"
cp "$example/main.go" .
"$example/generate.sh"

export GO111MODULE=off GOPATH=$workspace:$libraries CGO_ENABLED=0
diff main.go <(gofmt main.go)
go build -o example .
# Only the first run finds the weight missing.
{ ./example "$1" && ./example "$1"; } 2>&1 | tee output
[[ $(grep -cF '[[58 64] [139 154]] from ' output) == 2 && $(grep -c uploading output) == 1 ]]
echo "1 passed, 0 failed"
