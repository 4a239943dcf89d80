"""Sends 64 requests at once, which the server may merge. Usage: python many_callers.py HOST:PORT"""

import asyncio
import sys

import numpy as np

import gemmd


async def main(address: str) -> None:
    random = np.random.default_rng(0)
    rows = random.standard_normal((64, 1024), np.float32)
    async with gemmd.AsyncClient(address) as client:
        w = await client.put(random.standard_normal((1024, 1024), np.float32), store_as="bfloat16")
        results = await asyncio.gather(*(client.linear(row, w) for row in rows))
        print(f"Up to {max(result.batch_size for result in results)} requests shared a launch")

        alone = await client.linear(rows[-1], w)
        np.testing.assert_array_equal(alone.array, results[-1].array)  # Merging never changes a bit.


asyncio.run(main(sys.argv[1]))
