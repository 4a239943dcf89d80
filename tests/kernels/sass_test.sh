#!/usr/bin/env bash
# Every Hopper kernel must use WGMMA and the copy engine, and never touch local memory. Needs no GPU.
#
# Usage: sass_test.sh FOLDER_OF_CUOBJDUMP OBJECT...
set -euo pipefail
PATH=$1:$PATH
for object in "${@:2}"; do cuobjdump --dump-sass "$object"; done | awk '
  /Function :/ { kernel = $3; kernels[kernel] }
  /[QH]GMMA/   { wgmma[kernel]++ }
  /UTMALDG/    { tma[kernel]++ }
  / (LDL|STL)/ { spills[kernel]++ }
  END {
    for (kernel in kernels) {
      count++
      if (wgmma[kernel] && tma[kernel] && !spills[kernel]) continue
      printf "%s: %d WGMMA, %d TMA, %d local accesses\n", kernel, wgmma[kernel], tma[kernel], spills[kernel]
      failed++
    }
    printf "%d kernels checked\n", count
    exit failed || !count
  }'
