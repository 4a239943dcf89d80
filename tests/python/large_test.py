"""Operands and results that travel in chunks, and their progress."""

import asyncio
import io
import sys
import tracemalloc

import numpy as np
import pytest
from support import assert_close, assert_same, fails, normal, running_server

import gemmd

GIBIBYTE = np.broadcast_to(np.float32(1), (2**14, 2**14))


def peak_bytes(function):
    """The function's value, and the most memory that Python and NumPy held for it."""
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("rows", [1100, 9001, 17000], ids=["5 MB", "37 MB", "70 MB"])
def test_large_results_from_small_operands(client, rows):
    a, b = normal(rows, 1), normal(1, 1024)
    result = client.matmul(a, b)
    assert_same(result.array, a * b)
    assert result.array.flags.writeable and result.device == "cpu" and result.timing.total_us > 0


def test_a_broadcast_batch_counts_towards_the_result(client):
    a, b = normal(300, 1, 16, 1), normal(300, 1, 16)
    result, peak = peak_bytes(lambda: client.matmul(a, b).array)
    assert_same(result, a * b)
    assert peak < 1.1 * result.nbytes


def test_every_operand_in_chunks(client):
    a, b, c, bias = normal(1500, 700), normal(700, 1100), normal(1500, 1100), normal(1100)
    assert_close(client.matmul(a, b, c=c, bias=bias).array, a.astype("f8") @ b + c + bias)
    assert_close(client.matmul(a, client.put(b), c=c).array, a.astype("f8") @ b + c)


def test_an_operand_over_2_gib_is_never_copied_whole(client):
    rows, columns = 2**19 + 3, 1024
    numbers = (np.arange(rows + columns - 1) % 1009).astype(">f4")
    a = np.lib.stride_tricks.sliding_window_view(numbers, columns)  # Each row differs, yet it takes 2 MB.
    assert a.nbytes > 2**31
    sums = np.concatenate([[0], np.cumsum(numbers, dtype="f8")])
    expected = (sums[columns:] - sums[:-columns]).astype("f4")
    ones = np.ones(columns, "f4")

    result, peak = peak_bytes(lambda: client.matmul(a, ones))
    assert_same(result.array, expected)
    assert peak < 16 << 20

    stored, peak = peak_bytes(lambda: client.put(a))
    assert_same(client.linear(ones, stored).array, expected)
    assert peak < 16 << 20


def test_progress_rises_to_the_total(client):
    a = normal(3000, 1000)
    for upload, total in (
        (client.put, a.nbytes),
        (lambda a, **k: client.matmul(a, a[0], **k), a.nbytes + 4000),
    ):
        reports = []
        upload(a, progress=lambda *report, reports=reports: reports.append(report))
        assert len(reports) > 10 and reports == sorted(set(reports)) and reports[-1] == (total, total)


@pytest.mark.parametrize(
    ("terminal", "quiet_seconds", "options", "shown"),
    [
        (True, 0, {}, True),
        (True, 3600, {}, False),
        (False, 0, {}, False),
        (True, 0, {"progress": False}, False),
    ],
)
def test_a_bar_shows_on_a_terminal_once_an_upload_is_long(
    client, monkeypatch, terminal, quiet_seconds, options, shown
):
    class Screen(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr(sys, "stderr", Screen())
    monkeypatch.setattr("gemmd._progress._QUIET_SECONDS", quiet_seconds)
    client.put(normal(1000, 1000), **options)
    assert ("4.00M/4.00M" if shown else "") in sys.stderr.getvalue()
    assert bool(sys.stderr.getvalue()) == shown


def test_an_exception_from_progress_abandons_the_upload(client):
    with pytest.raises(ZeroDivisionError):
        client.put(normal(1000, 1000), "w", progress=lambda sent, total: 1 / 0)
    assert client.tensors() == []


@pytest.mark.parametrize(
    ("code", "message", "upload"),
    [
        ("RESOURCE_EXHAUSTED", "GiB", lambda client, a, **options: client.put(a, **options)),
        (
            "INVALID_ARGUMENT",
            "b has 3 rows",
            lambda client, a, **options: client.matmul(a, normal(3), **options),
        ),
    ],
)
def test_a_refused_upload_stops_and_says_why(client, code, message, upload):
    terabyte, reports = np.broadcast_to(np.float32(1), (2**19, 2**19)), [0]
    with fails(code, message):
        upload(client, terabyte, progress=lambda sent, total: reports.append(sent))
    assert reports[-1] < 2**32


def test_a_timeout_during_an_upload(connect, address):
    client = connect(address, timeout=0.02)
    for _ in range(10):  # Not every one strikes during a write.
        with fails("DEADLINE_EXCEEDED", "Deadline"):
            client.put(GIBIBYTE, "w")


def test_losing_the_server_during_an_upload(connect):
    with running_server() as server, fails("UNAVAILABLE", server.address):
        connect(server.address).put(GIBIBYTE, "w", progress=lambda *_: server.kill())


def test_asyncio_runs_calls_together_and_cancels_an_upload(address, loop):
    async def scenario():
        async with gemmd.AsyncClient(address) as client:
            started = asyncio.Event()
            upload = asyncio.create_task(client.put(GIBIBYTE, "abandoned", progress=lambda *_: started.set()))
            await started.wait()
            upload.cancel()
            results = await asyncio.gather(*(client.matmul([float(i)], [2.0]) for i in range(50)))
            assert [result.array for result in results] == list(range(0, 100, 2))
            assert upload.cancelled() and await client.tensors() == []

    loop.run_until_complete(scenario())
