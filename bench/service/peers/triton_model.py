"""The layer as a model for Triton's Python backend. Triton's own dynamic batcher forms the batches."""

import os
from pathlib import Path
from typing import Any

import torch
import triton_python_backend_utils as backend  # type: ignore[import-not-found]
from layer import Layer


class TritonPythonModel:
    def initialize(self, _arguments: dict[str, str]) -> None:
        self._layer = Layer(Path(os.environ["GEMMD_BENCH_WEIGHT"]))

    def execute(self, requests: list[Any]) -> list[Any]:
        # DLPack shares the bytes, and unlike NumPy it knows BF16.
        inputs = [torch.utils.dlpack.from_dlpack(request.inputs()[0].to_dlpack()) for request in requests]
        results = self._layer(inputs[0] if len(inputs) == 1 else torch.cat(inputs))
        return [
            backend.InferenceResponse([backend.Tensor.from_dlpack("y", torch.utils.dlpack.to_dlpack(result))])
            for result in results.split([len(x) for x in inputs])
        ]
