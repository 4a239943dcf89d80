#!/usr/bin/env bash
# Runs the tests of the preset $1, asan or tsan, with the CTest flags after it. Called by ./dev, which builds them.
# Reports go to files, so that one from a server fails the run even if no test notices.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
preset=$1 build=$PWD/build/$1
reports=$build/reports
shift

bugs=("data race")
[[ $preset == tsan ]] || bugs=(heap-use-after-free use-after-poison "memory leaks" "signed integer overflow")

common=log_path=$reports/report:log_exe_name=1:allow_addr2line=1
export ASAN_OPTIONS=$common:allocator_may_return_null=1 UBSAN_OPTIONS=$common:print_stacktrace=1 TSAN_OPTIONS=$common
export LSAN_OPTIONS=suppressions=$PWD/tests/sanitizers/leaks.supp:print_suppressions=0
export CUDA_VISIBLE_DEVICES=''  # These builds lack some of the GPU's code.
export OPENBLAS_NUM_THREADS=1   # ThreadSanitizer cannot see how its threads hand work over.

clear_reports() { rm -rf "$reports" && mkdir "$reports"; }

# A sanitizer that finds nothing must be able to find something.
for bug in "${bugs[@]}"; do
  clear_reports
  "$build/bin/planted_bugs" "$bug" || true
  if ! grep -rq "$bug" "$reports"; then
    echo "The sanitizer did not report a planted bug: $bug" >&2
    exit 1
  fi
done

clear_reports
status=0
ctest --preset "$preset" "$@" || status=$?
# Tests ask for more memory than there is, which is no fault.
if grep -rqv "WARNING: AddressSanitizer failed to allocate" "$reports"; then
  tail --verbose --lines=+1 "$reports"/* >&2
  exit 1
fi
exit $status
