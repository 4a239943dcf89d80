"""Writes the sample files in this folder with NumPy's and safetensors' own writers.

Needs numpy, ml_dtypes and safetensors. Every readable sample holds MATRIX.
"""

from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

HERE = Path(__file__).parent
MATRIX = np.arange(-3, 9, dtype="<f4").reshape(3, 4)

np.save(HERE / "plain.npy", MATRIX)
np.save(HERE / "fortran.npy", np.asfortranarray(MATRIX))
np.save(HERE / "big_endian.npy", MATRIX.astype(">f8"))
np.save(HERE / "float16.npy", MATRIX.astype("f2"))
np.save(HERE / "int8.npy", MATRIX.astype("i1"))
np.save(HERE / "fortran_3d.npy", np.asfortranarray(MATRIX.reshape(3, 2, 2)))
np.save(HERE / "vector.npy", MATRIX.ravel())
for major in (2, 3):
    with (HERE / f"version{major}.npy").open("wb") as file:
        np.lib.format.write_array(file, MATRIX, version=(major, 0))

np.save(HERE / "int64.npy", MATRIX.astype("i8"))
np.save(HERE / "bfloat16.npy", MATRIX.astype(ml_dtypes.bfloat16))
np.save(HERE / "records.npy", np.zeros(2, dtype=[("x", "f4"), ("y", "f4")]))
np.savez(HERE / "archive.npz", MATRIX)

save_file(
    {
        "layer.weight": MATRIX.astype(ml_dtypes.bfloat16),
        "layer.bias": MATRIX[:, 0].copy(),
        "größe": MATRIX,
        "position_ids": np.arange(4, dtype="i8"),
    },
    HERE / "model.safetensors",
    metadata={"format": "pt"},
)
save_file(
    {"layer.weight": MATRIX.astype("i1"), "layer.weight_scale": np.ones((3, 1), dtype="f4")},
    HERE / "quantized.safetensors",
)
