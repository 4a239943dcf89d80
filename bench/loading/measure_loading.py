"""Measures the speed and the peak memory of `gemmd --weights` and `gemmctl put`, from the page cache.

It writes synthetic checkpoints with the layer shapes of an 8B Llama, one at a time, and prints a CSV line for
each route. It fails if the two routes store different digests. On the CPU device, the server's memory
includes the stored weights. Needs only NumPy.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]

LAYERS = [(6144, 4096), (4096, 4096), (14336, 4096), (14336, 4096), (4096, 14336)]  # N, K
GROUP = 128
RANDOM = np.random.default_rng(0)


def words(rows: int, columns: int) -> NDArray[np.int32]:
    return RANDOM.bit_generator.random_raw(rows * columns // 2).view(np.int32).reshape(rows, columns)


def halves(rows: int, columns: int) -> NDArray[np.float16]:
    """Finite, and smaller than 1."""
    return (words(rows, columns // 2) & 0x3BFF3BFF).view(np.float16)


def dense(n: int, k: int) -> Tensors:
    return {"weight": halves(n, k)}


def conv1d(n: int, k: int) -> Tensors:
    return {"c_fc.weight": halves(k, n)}


def awq(n: int, k: int) -> Tensors:
    return {"qweight": words(k, n // 8), "qzeros": words(k // GROUP, n // 8), "scales": halves(k // GROUP, n)}


def gptq(n: int, k: int) -> Tensors:
    groups = RANDOM.permutation(np.arange(k, dtype=np.int32) // GROUP)
    return awq(n, k) | {"qweight": words(k // 8, n), "g_idx": groups}


def quantized(method: str) -> dict[str, object]:
    return {"quantization_config": {"quant_method": method, "bits": 4, "group_size": GROUP}}


MODELS: dict[str, tuple[Callable[[int, int], Tensors], dict[str, object]]] = {
    "dense": (dense, {}),
    "gptq": (gptq, quantized("gptq")),
    "awq": (awq, quantized("awq")),
    "conv1d": (conv1d, {"model_type": "gpt2"}),
}
TABLES = {"table": False, "fortran_table": True}  # One .npy file, and whether it is in Fortran order.


def write_shard(path: Path, tensors: Tensors) -> None:
    """Unlike safetensors' own writer, this copies nothing and lets other threads run."""
    header, offset = {}, 0
    for key, array in tensors.items():
        dtype = "I32" if array.dtype == np.int32 else "F16"
        header[key] = {"dtype": dtype, "shape": array.shape, "data_offsets": [offset, offset + array.nbytes]}
        offset += array.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.writelines(array.data for array in tensors.values())


def write_model(folder: Path, kind: str, size: float) -> None:
    layer, config = MODELS[kind]
    block = {f"{i}.{key}": array for i, (n, k) in enumerate(LAYERS) for key, array in layer(n, k).items()}
    count = max(1, round(size / sum(array.nbytes for array in block.values())))
    paths = [folder / f"model-{i + 1:05}-of-{count:05}.safetensors" for i in range(count)]
    shards = [{f"layers.{i}.{key}": array for key, array in block.items()} for i in range(count)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write_shard, paths, shards))
    (folder / "config.json").write_text(json.dumps(config))


def write_table(folder: Path, kind: str, size: float) -> None:
    piece = halves(32768, 1024)
    count = max(1, round(size / piece.nbytes))
    header = {"descr": "<f2", "fortran_order": TABLES[kind], "shape": (count * len(piece), 1024)}
    with (folder / "table.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines([piece.data] * count)


@contextmanager
def peak_megabytes(process: subprocess.Popen[str]) -> Iterator[list[int]]:
    """Samples the resident set, mapped pages included. Afterwards, the list holds the peak."""
    peak, finished = [0], Event()

    def sample() -> None:
        while process.returncode is None and not finished.wait(0.005):
            try:
                status = Path(f"/proc/{process.pid}/status").read_text()
            except OSError:
                return
            if resident := re.search(r"VmRSS:\s*(\d+) kB", status):
                peak[0] = max(peak[0], int(resident[1]) * 1024 // 10**6)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(sample)
        try:
            yield peak
        finally:
            finished.set()


def start(*command: str | Path) -> subprocess.Popen[str]:
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def read_until(process: subprocess.Popen[str], pattern: str) -> str:
    """The pattern's group, in the first line of output that has it."""
    output = ""
    for line in process.stdout or ():
        output += line
        if found := re.search(pattern, line):
            return found[1]
    sys.exit(output)


def measure(programs: Path, folder: Path, kind: str, flags: list[str]) -> None:
    gigabytes = sum(path.stat().st_size for path in folder.iterdir()) / 1e9

    def report(route: str, seconds: float, in_all: float, server_mb: int, client_mb: int = 0) -> None:
        rate = gigabytes / seconds
        print(f"{kind},{route},{gigabytes:.2f},{seconds:.2f},{rate:.2f},{in_all:.2f},{server_mb},{client_mb}")

    began = time.monotonic()
    listen = ["--listen=127.0.0.1:0", "--metrics-listen=none"]
    with start(programs / "gemmd", *listen, f"--weights={folder}", *flags) as server:
        try:
            with peak_megabytes(server) as server_peak:
                seconds = float(read_until(server, r"loaded .* in (\S+) s"))
                gemmctl = [
                    str(programs / "gemmctl"),
                    "--server=" + read_until(server, r"serving .* on (\S+)"),
                ]
            report("weights", seconds, time.monotonic() - began, server_peak[0])
            preloaded = subprocess.check_output([*gemmctl, "ls"], text=True)
            subprocess.check_output(
                [*gemmctl, "rm", *(line.split("\t")[0] for line in preloaded.splitlines())]
            )

            began = time.monotonic()
            client = start(*gemmctl, "put", folder, *flags)
            with peak_megabytes(server) as server_peak, peak_megabytes(client) as client_peak:
                output = client.communicate()[0]
            seconds = time.monotonic() - began
            if client.returncode != 0 or preloaded not in output:
                sys.exit(f"the two routes did not store the same:\n{output}")
            report("put", seconds, seconds, server_peak[0], client_peak[0])
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other flags, such as --store-as, go to both."
    )
    parser.add_argument("programs", type=Path, help="the folder that has gemmd and gemmctl")
    parser.add_argument("--kinds", nargs="+", choices=[*MODELS, *TABLES], default=["dense", "gptq", "awq"])
    parser.add_argument("--gigabytes", type=float, default=3, help="the size of each checkpoint")
    parser.add_argument("--scratch", type=Path, help="where to write them; by default a temporary folder")
    arguments, flags = parser.parse_known_args()
    print("checkpoint,route,gigabytes,seconds,gigabytes_per_second,seconds_with_start,server_mb,client_mb")
    for kind in arguments.kinds:
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
            (write_model if kind in MODELS else write_table)(Path(scratch), kind, arguments.gigabytes * 1e9)
            measure(arguments.programs.resolve(), Path(scratch), kind, flags)


if __name__ == "__main__":
    main()
