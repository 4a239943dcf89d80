"""Runs gemmd and gemmctl from PATH."""

import subprocess
from contextlib import ExitStack

import numpy as np
import pytest
import torch


class Server:
    def __init__(self, address, scratch):
        self.address, self.scratch = address, scratch

    def ctl(self, *arguments):
        """Returns the standard output, or raises RuntimeError with the complaint."""
        done = subprocess.run(
            ["gemmctl", f"--server={self.address}", *arguments], capture_output=True, check=False, text=True
        )
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return done.stdout

    def result(self, *arguments):
        self.ctl(*arguments, "-o", self.scratch / "result.npy")
        return torch.from_numpy(np.load(self.scratch / "result.npy"))

    def linear(self, x, layer):
        np.save(self.scratch / "x.npy", x.numpy())
        bias = [f"--bias=@{layer}.bias"] if self.ctl("ls", f"{layer}.bias") else []
        return self.result("matmul", self.scratch / "x.npy", f"@{layer}", "--transpose-b", *bias)


@pytest.fixture
def serve(tmp_path_factory):
    """Starts a server with the given flags, which lasts until the end of the test."""
    torch.manual_seed(0)
    with ExitStack() as servers:

        def start(*flags):
            command = ["gemmd", "--listen=127.0.0.1:0", "--metrics-listen=none", *flags]
            process = servers.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            servers.callback(process.terminate)
            greeting = process.stdout.readline()
            assert greeting, "gemmd did not start"
            return Server(greeting.split()[-1], tmp_path_factory.mktemp("server"))

        yield start


@pytest.fixture
def load(serve):
    """Preloads a path, and checks that `gemmctl put` gives the same names, types and digests."""

    def by_both_routes(path, *flags):
        server = serve(f"--weights={path}", *flags)
        assert serve().ctl("put", path, *flags) == server.ctl("ls")
        return server

    return by_both_routes
