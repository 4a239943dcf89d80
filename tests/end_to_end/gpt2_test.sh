#!/usr/bin/env bash
# Stores GPT-2's real weights as INT4 and has 64 callers use them at once. gemmctl checks the answers against
# FP64, and that each has the same bits as when it was sent alone.
#
# Usage: gpt2_test.sh FOLDER_OF_PROGRAMS MODEL.safetensors    (the model is downloaded if it is not there)
set -euo pipefail
PATH=$1:$PATH
model=$2
if [[ ! -f $model ]]; then
  curl -fL --progress-bar -o "$model.download" https://huggingface.co/openai-community/gpt2/resolve/main/model.safetensors
  mv "$model.download" "$model"
fi

coproc SERVER { exec gemmd --listen=127.0.0.1:0 --metrics-listen=none; }
# shellcheck disable=SC2064  # The id is wanted as it is now.
trap "kill $SERVER_PID; wait" EXIT
read -r greeting <&"${SERVER[0]}"
echo "$greeting"
export GEMMD_SERVER=${greeting##* }

# GPT-2 keeps its layers as K×N. Its embedding is also its output head.
gemmctl put "$model" --tensor='h.0.mlp.*.weight' --transpose --store-as=int4
gemmctl put "$model" --tensor=wte.weight --rows=9001 --name=head --store-as=int4

# Where our kernel exists, nothing else may stand in for it.
kernel=()
if [[ $(gemmctl info) == *sm90_w4a8* ]]; then kernel=(--kernel=sm90_w4a8); fi
for weight in h.0.mlp.c_fc h.0.mlp.c_proj head; do
  printf '\n%s\n' "$weight"
  gemmctl load --weight="$weight" --callers=64 --seconds=2 --quantize-activations --out-dtype=float32 "${kernel[@]}"
done
echo "3 passed, 0 failed"
