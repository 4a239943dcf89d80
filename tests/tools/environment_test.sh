#!/usr/bin/env bash
# The first step on a machine with no package manager, against a release in a local folder.
set -euo pipefail
# shellcheck source=tools/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../tools/environment.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/release" "$work/path"
for program in chmod curl dirname mkdir mv rm sha256sum; do ln -s "$(type -P $program)" "$work/path"; done
export GEMMD_MICROMAMBA_RELEASE=file://$work/release
printf '#!/bin/sh\necho fetched\n' >"$work/release/micromamba-linux-64"

echo "0000" >"$work/release/micromamba-linux-64.sha256"
if PATH=$work/path package_manager "$work/micromamba" 2>"$work/log"; then exit 1; fi
grep -q "does not match its published checksum" "$work/log"
[[ ! -e $work/micromamba ]]

sha256sum <"$work/release/micromamba-linux-64" >"$work/release/micromamba-linux-64.sha256"
[[ $("$(PATH=$work/path package_manager "$work/micromamba")") == fetched ]]

ln -s "$work/micromamba" "$work/path/conda"
[[ $(PATH=$work/path package_manager "$work/unused") == "$work/path/conda" ]]
