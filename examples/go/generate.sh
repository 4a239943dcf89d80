#!/usr/bin/env bash
# Generates the Go package example/gemmd/v1 into gemmd/v1 under the current folder.
# It needs protoc, protoc-gen-go and protoc-gen-go-grpc.
set -euo pipefail
protos=$(dirname "${BASH_SOURCE[0]}")/../../proto
options=paths=source_relative,Mgemmd/v1/tensor.proto=example/gemmd/v1,Mgemmd/v1/matmul.proto=example/gemmd/v1
protoc --proto_path="$protos" --go_out="$options:." --go-grpc_out="$options:." gemmd/v1/{tensor,matmul}.proto
