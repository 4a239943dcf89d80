"""`gemmctl put` through a balancer that deals connections out to two servers."""

import itertools
import select
import socket
import socketserver
import threading

import numpy as np
import pytest


@pytest.fixture
def replicas(serve):
    """Two servers, and the address of a balancer in front of them."""
    servers = [serve(), serve()]
    turns = itertools.cycle(server.address.split(":") for server in servers)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(tuple(next(turns))) as upstream:
                peers = {self.request: upstream, upstream: self.request}
                while data := (ready := select.select(peers, [], [])[0][0]).recv(1 << 16):
                    peers[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as balancer:
        threading.Thread(target=balancer.serve_forever).start()
        yield servers, f"127.0.0.1:{balancer.server_address[1]}"
        balancer.shutdown()


def test_a_model_is_not_scattered(replicas, tmp_path):
    servers, address = replicas
    for i in range(16):
        np.save(tmp_path / f"layer{i}.npy", np.zeros((512, 512)))
    balanced = type(servers[0])(address, tmp_path)
    with pytest.raises(RuntimeError, match="leads to several servers"):
        balanced.ctl("put", tmp_path)
    assert [server.ctl("ls") for server in servers] == ["", ""]

    balanced.ctl("put", tmp_path, "--connections=1")
    assert sorted(server.ctl("ls").count("\n") for server in servers) == [0, 16]
