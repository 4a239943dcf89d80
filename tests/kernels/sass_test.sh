#!/usr/bin/env bash
# Every kernel in the objects must use each of the instructions, and never touch local memory. Needs no GPU.
#
# Usage: sass_test.sh FOLDER_OF_CUOBJDUMP 'INSTRUCTION...' OBJECT...
# The instructions are regular expressions, with spaces between them.
set -euo pipefail
PATH=$1:$PATH
for object in "${@:3}"; do cuobjdump --dump-sass "$object"; done | awk -v instructions="$2" '
  BEGIN        { split(instructions, wanted, " ") }
  /Function :/ { kernel = $3; kernels[kernel]; next }
  / (LDL|STL)/ { spills[kernel]++ }
               { for (i in wanted) if ($0 ~ wanted[i]) found[kernel, i]++ }
  END {
    for (kernel in kernels) {
      count++
      faults = spills[kernel] ? " " spills[kernel] " local accesses;" : ""
      for (i in wanted) if (!found[kernel, i]) faults = faults " no " wanted[i] ";"
      if (faults == "") continue
      print kernel ":" faults
      failed++
    }
    printf "%d kernels checked\n", count
    exit failed || !count
  }'
