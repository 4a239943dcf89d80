#!/usr/bin/env bash
# Installs the C++ client, builds its example outside the checkout, and runs that and the grpcurl example.
#
# Usage: installed_test.sh BUILD_FOLDER TOOLCHAIN_FOLDER
set -euo pipefail
examples=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../examples" && pwd)
export PATH=$2/bin:$PATH
work=$(mktemp -d)
coproc SERVER { exec "$1/bin/gemmd" --listen=127.0.0.1:0 --metrics-listen=none; }
# shellcheck disable=SC2064  # The id is wanted as it is now.
trap "kill $SERVER_PID; wait; rm -rf '$work'" EXIT
read -r greeting <&"${SERVER[0]}"

cmake --install "$1" --prefix "$work/installed" >/dev/null
mv "$work/installed" "$work/moved"
cp -r "$examples/cpp" "$work/project"
CXX=x86_64-conda-linux-gnu-g++ cmake -S "$work/project" -B "$work/build" -G Ninja "-DCMAKE_PREFIX_PATH=$work/moved;$2"
cmake --build "$work/build"

"$work/build/example" "${greeting##* }" | grep '^321 654 from '
"$examples/grpcurl/multiply.sh" "${greeting##* }" | tr -d ' \n' | grep -F '"values":[19,22,43,50]'
