#!/usr/bin/env bash
# Stores a matrix, multiplies by it and deletes it, in JSON. Usage: multiply.sh HOST:PORT
set -euo pipefail
server=${1:-127.0.0.1:50051}
call() { grpcurl -plaintext -d "$2" "$server" "gemmd.v1.MatmulService/$1"; }

call PutTensor '{"name": "example", "tensor": {"shape": [2, 2], "values": [5, 6, 7, 8]}}'
call Matmul '{"a": {"tensor": {"shape": [2, 2], "values": [1, 2, 3, 4]}}, "b": {"stored": {"name": "example"}}}'
call DeleteTensor '{"tensor": {"name": "example"}}'
