"""Gives each test a real server, and runs it with both clients."""

import asyncio
import contextlib
import functools

import pytest
from support import running_server

import gemmd


class Awaited:
    """An AsyncClient that is called like a Client."""

    def __init__(self, loop, *args, **kwargs):
        async def create():
            return gemmd.AsyncClient(*args, **kwargs)

        self._run = loop.run_until_complete
        self._client = self._run(create())

    def __getattr__(self, name):
        return lambda *args, **kwargs: self._run(getattr(self._client, name)(*args, **kwargs))


@pytest.fixture(scope="session")
def address():
    with running_server("--store-bytes=3GiB") as server:
        yield server.address


@pytest.fixture(scope="session")
def loop():
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        yield loop


@pytest.fixture
def new_async_client(loop):
    return functools.partial(Awaited, loop)


@pytest.fixture(params=["sync", "asyncio"])
def connect(request, new_async_client):
    with contextlib.ExitStack() as clients:

        def connect(*args, **kwargs):
            client = (gemmd.Client if request.param == "sync" else new_async_client)(*args, **kwargs)
            return clients.enter_context(contextlib.closing(client))

        yield connect


@pytest.fixture
def client(connect, address):
    yield connect(address)
    with gemmd.Client(address) as cleaner:
        for tensor in cleaner.tensors():
            cleaner.delete(tensor)


def pytest_sessionfinish(session):
    """CTest sees only the exit status, and would count a skipped test as passed."""
    if session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
