"""TLS, tokens, timeouts and a server's misbehaviour, against a mock."""

import concurrent.futures
import functools
import socket
import threading
import time

import grpc
import numpy as np
import pytest
import trustme
from support import fails

import gemmd
from gemmd import v1

AUTHORITY = trustme.CA()
CA = AUTHORITY.cert_pem.bytes()
SERVER = AUTHORITY.issue_cert("127.0.0.1")


@pytest.fixture
def serve():
    """Starts a mock whose methods map their requests' bytes and context to a list of messages."""
    servers = []

    def serve(tls=False, **methods):
        def handler(method):
            def respond(requests, context):
                return (message.SerializeToString() for message in method(list(requests), context))

            return grpc.stream_stream_rpc_method_handler(respond)

        handlers = {name: handler(method) for name, method in methods.items()}
        service = grpc.method_handlers_generic_handler("gemmd.v1.MatmulService", handlers)
        servers.append(server := grpc.server(concurrent.futures.ThreadPoolExecutor(2), [service]))
        if tls:
            pair = SERVER.private_key_pem.bytes(), SERVER.cert_chain_pems[0].bytes()
            port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
        else:
            port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        return f"127.0.0.1:{port}"

    yield serve
    for server in servers:
        server.stop(None)


def who_calls(requests, context):
    token = dict(context.invocation_metadata()).get("authorization")
    return [v1.GetServerInfoResponse(version=token)]


def stored(name):
    return v1.StoredTensor(name=name, header=v1.Tensor(dtype=v1.DATA_TYPE_FLOAT32, shape=[2]))


def test_tls_trusts_only_the_given_authority(connect, serve, tmp_path):
    address = serve(tls=True, GetServerInfo=who_calls)
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    for ca in (CA, CA.decode(), tmp_path / "ca.pem", str(tmp_path / "ca.pem")):
        assert connect(address, ca=ca, token="secret\n").info().version == "Bearer secret"
    for options in ({}, {"ca": trustme.CA().cert_pem.bytes()}):
        with fails("UNAVAILABLE", f"cannot reach gemmd at {address}"):
            connect(address, **options).info()


def test_a_token_goes_in_plain_text_only_to_loopback(connect, serve):
    address = serve(GetServerInfo=who_calls)
    assert connect(address, token="secret").info().version == "Bearer secret"
    elsewhere = f"ipv4:{address}"  # The same mock, by an address that the client does not take for loopback.
    assert connect(elsewhere).info().version == ""
    with fails("UNAVAILABLE", "cannot reach"):
        connect(elsewhere, token="secret").info()


def test_loopback_bypasses_a_proxy(connect, serve, monkeypatch):
    address = serve(GetServerInfo=who_calls)
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        monkeypatch.setenv("no_grpc_proxy", "")
        assert connect(address, token="t").info().version == "Bearer t"


def test_an_unnamed_put_has_the_token_and_an_idle_hour(connect, serve):
    seen = []

    def put(requests, context):
        request = v1.MatmulStreamRequest.FromString(requests[0]).put
        seen.append((dict(context.invocation_metadata())["authorization"], request.idle_lifetime_seconds))
        return [v1.MatmulStreamResponse(put=v1.PutTensorResponse(tensor=stored(request.name)))]

    client = connect(serve(MatmulStream=put), token="t")
    client.put(np.ones(2))
    client.put(np.ones(2), "named")
    client.put(np.ones(2), "named", idle_lifetime_seconds=7)
    assert seen == [("Bearer t", 3600), ("Bearer t", 0), ("Bearer t", 7)]
    client.close()  # The mock cannot delete, which is no reason to raise.


def test_precision_and_priority_reach_the_server(connect, serve):
    def matmul(requests, context):
        request = v1.MatmulRequest.FromString(requests[0])
        return [v1.MatmulResponse(result=request.a.tensor, kernel=f"{request.precision} {request.priority}")]

    client = connect(serve(Matmul=matmul))
    assert client.linear([1.0], [1.0]).kernel == f"{v1.PRECISION_UNSPECIFIED} 0"
    assert client.linear([1.0], [1.0], precision="fast", priority=-3).kernel == f"{v1.PRECISION_FAST} -3"


def test_timeout_ends_calls_and_streams(connect, serve):
    def stall(requests, context):
        ended = threading.Event()
        if context.add_callback(ended.set):
            ended.wait()
        return []

    client = connect(serve(GetServerInfo=stall, MatmulStream=stall), timeout=0.1)
    for call in (client.info, lambda: client.put(np.ones(2), "w")):
        with fails("DEADLINE_EXCEEDED", "Deadline"):
            call()


def test_retry_hints(connect, serve):
    times = []

    def busy(requests, context):
        times.append(time.monotonic())
        context.set_trailing_metadata([("grpc-retry-pushback-ms", "100")])
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "busy")

    def busy_stream(requests, context):
        times.append(time.monotonic())
        code = grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]
        return [v1.MatmulStreamResponse(error=v1.Error(code=code, message="busy", retry_after_ms=100))]

    address = serve(GetServerInfo=busy, MatmulStream=busy_stream)
    for seconds, attempts in ((0, 1), (0.25, 3)):
        client = connect(address, retry_seconds=seconds)
        for call in (client.info, functools.partial(client.put, np.ones(2), "w")):
            times.clear()
            with fails("RESOURCE_EXHAUSTED", "busy") as caught:
                call()
            assert caught.value.retry_after == 0.1
            assert len(times) == attempts and all(np.diff(times) >= 0.1)


def test_an_answer_counts_however_its_stream_ends(connect, serve):
    def put_and_stop(requests, context):
        yield v1.MatmulStreamResponse(put=v1.PutTensorResponse(tensor=stored("w")))
        context.abort(grpc.StatusCode.UNAVAILABLE, "the stream is too old")

    assert connect(serve(MatmulStream=put_and_stop), retry_seconds=0).put(np.ones(2), "w").name == "w"


def test_an_answer_that_stops_short_is_an_error(connect, serve):
    half = v1.Tensor(dtype=v1.DATA_TYPE_FLOAT32, shape=[2], data=bytes(4))
    client = connect(
        serve(GetTensor=lambda *_: [v1.GetTensorResponse(tensor=half)], MatmulStream=lambda *_: [])
    )
    with fails("DATA_LOSS", "before it was complete"):
        client.get(gemmd.StoredTensor("w", "", "float32", (2,), False, 8))
    with fails("DATA_LOSS", "before it was complete"):
        client.put(np.ones(2), "w")


@pytest.mark.parametrize(
    ("scheme", "options", "message"),
    [
        ("http://", {}, "must be HOST:PORT"),
        ("127.0.0.1,", {}, "'127.0.0.1' in the list of replicas is not HOST:PORT"),
        ("[::1]:1,", {}, "all IPv4 or all IPv6"),
        ("", {"retry_seconds": -1}, "retry_seconds must be 0 or more"),
        ("", {"cert": CA}, "cert and key must be given together"),
        ("", {"ca": "missing.pem"}, "cannot read ca.*missing.pem"),
        ("", {"ca": b"not a certificate"}, "ca is not in PEM format"),
        ("", {"token": ""}, "token must be printable ASCII"),
        ("", {"token": "two\nlines"}, "token must be printable ASCII"),
    ],
)
def test_bad_settings(connect, serve, scheme, options, message):
    with fails("INVALID_ARGUMENT", message):
        connect(scheme + serve(), **options)
