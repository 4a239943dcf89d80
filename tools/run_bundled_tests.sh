#!/usr/bin/env bash
# Runs every test program in a bundle. Flags, such as --gtest_filter, go to each of them.
cd "$(dirname "${BASH_SOURCE[0]}")" || exit
export PATH=$PWD/../bin:$PWD:$PATH GEMMD_TEST_DATA=$PWD/data
failed=0
for program in ./*_test; do
  echo "== ${program#./}"
  "$program" --gtest_brief=1 "$@" || failed=1
done
exit $failed
