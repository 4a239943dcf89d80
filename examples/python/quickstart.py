"""Multiplies two arrays, then keeps a weight on the server as INT4. Usage: python quickstart.py HOST:PORT"""

import sys

import numpy as np

import gemmd

random = np.random.default_rng(0)
x = random.standard_normal((4, 512), np.float32)
weights = random.standard_normal((256, 512), np.float32)

with gemmd.Client(sys.argv[1]) as client:
    result = client.matmul(x, weights.T)
    np.testing.assert_allclose(result.array, x @ weights.T, atol=1e-3)
    print(f"{result.kernel} on {result.device} took {result.timing.kernel_us:.0f} us")

    w = client.put(weights, store_as="int4")  # It has no name, so it goes when the client closes.
    y = client.linear(x, w, activation="relu").array
    np.testing.assert_allclose(y, np.maximum(x @ client.get(w).T, 0), atol=0.3)
    print(f"As {w.dtype}, the weight takes {w.memory_bytes} bytes in place of {weights.nbytes}")
