"""Measures what the Python client adds to a bare grpcio call with the same bytes.

The bare call is what a generated stub does with messages that were built beforehand. It never sees an array,
and never reads the result's bytes. The raw call does less still: its requests are already serialized, and its
responses are left unparsed.

It exits with 1 if the client misses its target. It needs only this file, the client and a running server.
"""

import argparse
import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray

import gemmd
from gemmd import v1

TARGET = 0.15
SERVICE = "/gemmd.v1.MatmulService/"
CHUNK_BYTES = 1 << 20
TURN_SECONDS = 0.01


@dataclass
class Case:
    """`linear` on a stored N×K weight, in FP32."""

    m: int
    n: int
    k: int
    streamed: bool = False


CASES = [
    Case(1, 16, 16),
    Case(1, 1536, 576),
    Case(64, 576, 576),
    Case(16384, 16, 16),
    Case(32768, 4, 128, streamed=True),
    Case(32768, 128, 4, streamed=True),
]


def request(x: NDArray[Any], weight: gemmd.StoredTensor, data: bytes) -> v1.MatmulRequest:
    return v1.MatmulRequest(
        a=v1.Operand(tensor=v1.Tensor(dtype=v1.DATA_TYPE_FLOAT32, shape=x.shape, data=data)),
        b=v1.Operand(stored=v1.TensorReference(name=weight.name, digest=weight.digest)),
        transpose_b=True,
    )


def chunks(x: NDArray[Any], weight: gemmd.StoredTensor) -> list[v1.MatmulStreamRequest]:
    data = x.tobytes()
    messages = [v1.MatmulStreamRequest(matmul=request(x, weight, data[:CHUNK_BYTES]))]
    for start in range(CHUNK_BYTES, len(data), CHUNK_BYTES):
        messages[-1].more = True
        messages.append(v1.MatmulStreamRequest())
        messages[-1].matmul.a.tensor.data = data[start : start + CHUNK_BYTES]
    return messages


async def contenders(case: Case, client: Any, channel: Any) -> dict[str, Callable[[], Awaitable[Any]]]:
    """Each makes the same call, on a sync or an asyncio channel."""
    random = np.random.default_rng(0)
    x = random.standard_normal((case.m, case.k), np.float32)
    weight = await settled(client.put(random.standard_normal((case.n, case.k), np.float32)))
    if case.streamed:
        path, messages = SERVICE + "MatmulStream", chunks(x, weight)
        serialized = [message.SerializeToString() for message in messages]
        raw = channel.stream_stream(path)
        bare = channel.stream_stream(
            path, v1.MatmulStreamRequest.SerializeToString, v1.MatmulStreamResponse.FromString
        )
        calls = {"raw": lambda: drain(raw(iter(serialized))), "bare": lambda: drain(bare(iter(messages)))}
    else:
        path, message = SERVICE + "Matmul", request(x, weight, x.tobytes())
        whole = message.SerializeToString()
        raw = channel.unary_unary(path)
        bare = channel.unary_unary(path, v1.MatmulRequest.SerializeToString, v1.MatmulResponse.FromString)
        calls = {"raw": lambda: settled(raw(whole)), "bare": lambda: settled(bare(message))}

    answer: Any = await calls["bare"]()
    responses = [chunk.matmul for chunk in answer] if case.streamed else [answer]
    if (
        b"".join(each.result.data for each in responses)
        != (await settled(client.linear(x, weight))).array.tobytes()
    ):
        sys.exit(f"the client and the bare call disagree on {case}")
    return {**calls, "gemmd": lambda: settled(client.linear(x, weight))}


async def drain(responses: Any) -> list[Any]:
    return [response async for response in responses] if hasattr(responses, "__aiter__") else list(responses)


async def settled(value: Any) -> Any:
    return await value if hasattr(value, "__await__") else value


async def measure(
    calls: dict[str, Callable[[], Awaitable[Any]]], seconds: float, percentile: float
) -> dict[str, tuple[float, float]]:
    """Each call's wall time and this process's CPU time, in microseconds.

    The calls take turns in a random order, so that a busy machine treats them alike.
    """
    samples: dict[str, list[tuple[int, int]]] = {name: [] for name in calls}
    random, end = np.random.default_rng(0), time.monotonic() + seconds
    while time.monotonic() < end:
        for name in random.permutation(list(calls)).tolist():
            await calls[name]()  # Untimed: the previous contender's leftovers are not this one's cost.
            turn_end = time.monotonic() + TURN_SECONDS
            while time.monotonic() < turn_end:
                cpu, wall = time.process_time_ns(), time.perf_counter_ns()
                await calls[name]()
                samples[name].append((time.perf_counter_ns() - wall, time.process_time_ns() - cpu))
    return {name: tuple(np.percentile(times, percentile, axis=0) / 1000) for name, times in samples.items()}


async def compare(address: str, seconds: float, percentile: float) -> bool:
    options = [
        ("grpc.max_receive_message_length", -1),
        ("grpc.enable_http_proxy", 0),
        ("grpc.use_local_subchannel_pool", 1),
    ]
    print(f"grpcio {grpc.__version__}; microseconds at percentile {percentile:g}")
    columns = "".join(f"{title:>8}" for title in ("raw", "bare", "gemmd", "/ raw", "/ bare"))
    print(f"{'':22}{'wall time':>40}{'CPU time':>40}\n{'MxNxK':>22}{columns}{columns}")
    worst = 0.0
    for style, client, channel in (
        ("sync", gemmd.Client(address), grpc.insecure_channel(address, options)),
        ("asyncio", gemmd.AsyncClient(address), grpc.aio.insecure_channel(address, options)),
    ):
        for case in CASES:
            times = await measure(await contenders(case, client, channel), seconds, percentile)
            row = f"{style:8}{f'{case.m}x{case.n}x{case.k}':>14}"
            for raw, bare, ours in zip(*times.values(), strict=True):
                row += f"{raw:8.0f}{bare:8.0f}{ours:8.0f}{ours / raw:8.2f}{ours / bare:8.2f}"
            print(row, flush=True)
            worst = max(worst, times["gemmd"][0] / times["bare"][0] - 1)
        await settled(client.close())
        await settled(channel.close())
    print(f"The most that gemmd adds to a bare call's wall time is {worst:.1%}; the target is {TARGET:.0%}.")
    return worst <= TARGET


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("address", metavar="HOST:PORT")
    parser.add_argument("--seconds", type=float, default=3, help="for each row of the table")
    parser.add_argument("--percentile", type=float, default=50, help="on a busy machine, try 10")
    arguments = parser.parse_args()
    sys.exit(not asyncio.run(compare(arguments.address, arguments.seconds, arguments.percentile)))
