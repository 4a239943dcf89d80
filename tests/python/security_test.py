"""TLS and tokens, against real servers."""

import pytest
import trustme
from cluster import running_replicas, wait_until
from support import assert_close, fails, normal, running_server

WRITER, COMPUTER = "writer-0123456789", "computer-0123456789"
AUTHORITY = trustme.CA()
CA = AUTHORITY.cert_pem.bytes()
X, W = normal(2, 64), normal(8, 64)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    (folder / "tokens").write_text(f"write {WRITER}\ncompute {COMPUTER}\n")
    AUTHORITY.cert_pem.write_to_path(folder / "ca.pem")
    for name in ("server", "caller"):
        issued = AUTHORITY.issue_cert(f"{name}.test", "127.0.0.2")
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}.crt")
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
    return folder


@pytest.fixture(scope="module")
def plain(folder):
    with running_server(f"--tokens={folder}/tokens") as server:
        yield server.address


@pytest.fixture(scope="module")
def replicas(folder):
    flags = f"--tls-cert={folder}/server.crt", f"--tls-key={folder}/server.key"
    with running_replicas(2, *flags, f"--tls-client-ca={folder}/ca.pem", f"--tokens={folder}/tokens") as both:
        yield both


@pytest.fixture
def secrets(folder):
    return {"token": WRITER, "ca": CA, "cert": folder / "caller.crt", "key": folder / "caller.key"}


def test_replicas_with_mutual_tls_share_the_first_ones_name(connect, replicas, secrets):
    client = connect(",".join(replica.address for replica in replicas), **secrets)
    w, before = client.put(W), [replica.products() for replica in replicas]

    def reaches_both():
        assert_close(client.linear(X, w).array, X @ client.get(w).T)
        assert_close(client.linear(X, w).array, X @ W.T)
        return all(replica.products() > count for replica, count in zip(replicas, before, strict=True))

    wait_until(reaches_both)


def test_both_sides_check_certificates(connect, replicas, secrets):
    named, unnamed = (replica.address for replica in replicas)
    assert connect(unnamed, **secrets, server_name="server.test").info().device == "cpu"
    for address, change in (
        (unnamed, {}),
        (named, {"ca": trustme.CA().cert_pem.bytes()}),
        (named, {"cert": None, "key": None}),
    ):
        with fails("UNAVAILABLE", f"cannot reach gemmd at {address}"):
            connect(address, **secrets | change).info()


@pytest.mark.parametrize("token", [None, "unknown-0123456789"])
def test_a_bad_token_is_named_even_during_an_upload(connect, plain, token):
    client = connect(plain, token=token)
    for call in (client.info, *[lambda: client.put(normal(4096, 1024), "w")] * 5):
        with fails("UNAUTHENTICATED", "token"):
            call()


def test_a_compute_token_only_multiplies(connect, plain):
    name, client = connect(plain, token=WRITER).put(W).name, connect(plain, token=COMPUTER)
    w, a = client.tensor(name), normal(40_000, 64)
    assert_close(client.linear(X, w).array, X @ W.T)
    assert_close(client.linear(a, W).array, a @ W.T)
    for call in (lambda: client.put(a), lambda: client.get(w), lambda: client.delete(w)):
        with fails("PERMISSION_DENIED", "token"):
            call()


def test_tls_can_be_asked_for_on_loopback(connect, plain):
    with fails("UNAVAILABLE", "andshake"):
        connect(plain, token=WRITER, tls=True).info()
