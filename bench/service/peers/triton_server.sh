#!/usr/bin/env bash
# Serves triton_model.py with the Triton server in $GEMMD_PYTRITON, an unpacked nvidia-pytriton wheel.
#
# Usage: triton_server.sh WEIGHT_FILE --listen=HOST:PORT    (it works in the weight's folder)
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
weight=$1 address=${2#--listen=}
triton=${GEMMD_PYTRITON:?must name the folder where nvidia-pytriton is installed}/pytriton/tritonserver
folder=$(dirname "$weight")
model=$folder/models/linear

python_says() { python3 -c "import sys, sysconfig; print($1)"; }

# The backend embeds Python by a stub for each version. It needs python3's library, and ignores PYTHONPATH.
cp -r "$triton/backends" "$folder"
install "$triton/python_backend_stubs/$(python_says 'sysconfig.get_python_version()')"/* "$folder/backends/python"
libraries=$GEMMD_PYTRITON/nvidia_pytriton.libs:$(python_says sys.base_prefix)/lib
export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} GEMMD_BENCH_WEIGHT=$weight
mkdir -p "$model/1"
cat >"$model/1/model.py" <<TEXT
import sys
sys.dont_write_bytecode = True
sys.path += $(PYTHONPATH=$here${PYTHONPATH:+:$PYTHONPATH} python_says sys.path)
from triton_model import TritonPythonModel
TEXT

# With two instances, one batch runs while the next is passed to Python.
cat >"$model/config.pbtxt" <<TEXT
backend: "python"
max_batch_size: 4096
input { name: "x", data_type: TYPE_BF16, dims: -1 }
output { name: "y", data_type: TYPE_BF16, dims: -1 }
dynamic_batching {}
instance_group { kind: KIND_CPU, count: ${GEMMD_TRITON_INSTANCES:-2} }
TEXT

exec "$triton/bin/tritonserver" --model-repository="$folder/models" --backend-directory="$folder/backends" \
  --grpc-address="${address%:*}" --grpc-port="${address##*:}" --allow-http=false --allow-metrics=false \
  --disable-auto-complete-config --log-info=false
