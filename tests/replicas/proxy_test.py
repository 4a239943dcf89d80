"""Real servers behind a real HAProxy, which deals calls out in turn."""

import contextlib
import json
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cluster import repeating, running_replicas, wait_until
from support import assert_close, assert_same, normal

import gemmd

X, W, PRELOADED = normal(2, 256), normal(1100, 256), normal(48, 256)
TRANSPORTS = ("unary", "stream", "bundles", "client")


@contextlib.contextmanager
def running_proxy(replicas, folder):
    assert shutil.which("haproxy"), "this test needs: apt-get install haproxy"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        lines = [f"  bind fd@{listener.fileno()} proto h2\n"]
        for index, replica in enumerate(replicas):
            check = f"check port {replica.metrics.split(':')[1]} check-proto h1"
            lines.append(f"  server replica{index} {replica.address} proto h2 {check}\n")
        config = folder / "haproxy.cfg"
        config.write_text(Path(__file__).with_name("haproxy.cfg").read_text() + "".join(lines))
        command = ["haproxy", "-db", "-n", "200", "-f", config]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as proxy:
            try:
                yield f"127.0.0.1:{listener.getsockname()[1]}"
            finally:
                proxy.kill()


@pytest.fixture
def cluster(tmp_path):
    np.save(tmp_path / "preloaded.npy", PRELOADED)
    flags = f"--weights={tmp_path / 'preloaded.npy'}", "--connection-age-seconds=2"
    with running_replicas(3, *flags) as replicas, running_proxy(replicas, tmp_path) as address:
        yield replicas, address


@contextlib.contextmanager
def gemmctl_load(address, transport, folder):
    """Load on one uploaded and one preloaded weight until the block ends, with every answer checked."""
    report = folder / f"{transport}.json"
    command = ["gemmctl", f"--server={address}", "load", f"--transport={transport}", f"--json={report}"]
    command += ["--mix=shape=64x256,store-as=int4", "--mix=weight=preloaded"]
    command += ["--callers=4", "--connections=2", "--rate=200", "--seconds=180"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as load:
        try:
            assert any(line.startswith("load") for line in load.stdout)
            yield
        finally:
            load.send_signal(signal.SIGINT)
            print(transport, load.communicate()[0])
    (step,) = json.loads(report.read_text())["steps"]
    assert (step["failures"], step["wrong"]) == ({}, 0)
    assert all(kind["checked"] == kind["answered"] > 0 for kind in step["kinds"])


def checks(client):
    """Products in a message and in chunks, on an uploaded and a preloaded weight. Their bits must stay."""
    uploaded, preloaded = client.put(W), client.tensor("preloaded")
    cases = [(X, uploaded, W), (X, preloaded, PRELOADED), (normal(9000, 256), preloaded, PRELOADED)]
    answers = [client.linear(x, weight).array for x, weight, _ in cases]
    for (x, _, original), answer in zip(cases, answers, strict=True):
        assert_close(answer, x.astype("f8") @ original.T)

    def check():
        for (x, weight, _), answer in zip(cases, answers, strict=True):
            assert_same(client.linear(x, weight).array, answer)

    return check


@contextlib.contextmanager
def every_client(address, folder, new_async_client):
    """Gives the number of tensors that a replica has once every client has reached it."""
    with contextlib.ExitStack() as stack:
        for transport in TRANSPORTS:
            stack.enter_context(gemmctl_load(address, transport, folder))
        clients = gemmd.Client(address, timeout=60), new_async_client(address, timeout=60)
        counts = stack.enter_context(
            repeating(*(checks(stack.enter_context(contextlib.closing(client))) for client in clients))
        )
        yield 1 + len(TRANSPORTS) + len(clients)
    print("Python's rounds of three products:", counts)


def test_no_answer_fails_through_a_rolling_restart_and_a_kill(cluster, tmp_path, new_async_client):
    replicas, address = cluster
    steps = [*((replica, signal.SIGTERM) for replica in replicas), (replicas[1], signal.SIGKILL)]
    with every_client(address, tmp_path, new_async_client) as tensors:
        for replica, how in steps:
            wait_until(lambda: all(len(each.names()) == tensors for each in replicas))
            replica.restart(how)
        wait_until(lambda: len(replicas[1].names()) == tensors)
    assert [replica.names() for replica in replicas] == [["preloaded"]] * 3


def test_a_new_replica_gets_traffic_and_weights_from_old_connections(cluster, tmp_path, new_async_client):
    (*_, new), address = cluster
    new.stop()
    with every_client(address, tmp_path, new_async_client) as tensors:
        new.start()
        wait_until(lambda: len(new.names()) == tensors and new.products() > 500)


@pytest.mark.parametrize("count", [2, 3])
def test_a_lone_caller_reaches_every_replica_whatever_the_turns(connect, tmp_path, count):
    with running_replicas(count) as replicas, running_proxy(replicas, tmp_path) as address:
        client = connect(address)
        w = client.put(W, "w")
        assert_same(client.get(w), W)
        for _ in range(4 * count):
            assert_close(client.linear(X, w).array, X @ W.T)
        assert [replica.names() for replica in replicas] == [["w"]] * count
        client.delete(w)
        assert [replica.names() for replica in replicas] == [[]] * count


def test_gemmctl_does_not_scatter_a_put(cluster, tmp_path):
    replicas, address = cluster
    np.save(tmp_path / "w.npy", W)
    command = ["gemmctl", f"--server={address}", "put", tmp_path / "w.npy"]
    assert (
        "leads to several servers"
        in subprocess.run(command, capture_output=True, text=True, check=False).stderr
    )
    assert [replica.names() for replica in replicas] == [["preloaded"]] * 3
