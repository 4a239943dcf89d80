"""Stored tensors, their handles and their lifetimes."""

import dataclasses
from importlib import metadata

import numpy as np
import pytest
from support import assert_close, assert_same, fails, normal


def test_put_get_list_and_delete(client):
    w = client.put(normal(3, 4), name="größe")
    assert (w.name, w.dtype, w.shape, w.quantized) == ("größe", "float32", (3, 4), False)
    assert client.tensors() == [w] == [client.tensor("größe")]
    assert_same(client.get("größe"), normal(3, 4))
    assert_same(client.get(w, "float64"), normal(3, 4, dtype="f8"))
    client.delete(w)
    for use in (
        client.get,
        client.delete,
        lambda w: client.tensor(w.name),
        lambda w: client.linear(normal(4), w),
    ):
        with fails("NOT_FOUND", "no tensor is stored as"):
            use(w)


@pytest.mark.parametrize("array", [np.zeros((0, 3), "f4"), np.array(2.5), np.arange(4, dtype="i4")])
def test_odd_tensors_come_back(client, array):
    assert_same(client.get(client.put(array), array.dtype), array)


@pytest.mark.parametrize(
    ("options", "loss"),
    [
        ({"store_as": "int4"}, 0.12),
        ({"store_as": "int4", "group_size": 32}, 0.09),
        ({"store_as": "int4", "group_size": 0}, 0.14),
        ({"store_as": "float8_e4m3fn"}, 0.03),
        ({"store_as": "bfloat16"}, 0.002),
    ],
)
def test_get_gives_what_matmul_uses(client, options, loss):
    x, w = normal(3, 40), client.put(normal(40, 300), **options)
    assert w.dtype == options["store_as"]
    assert_close(client.get(w), normal(40, 300), loss)
    assert_close(client.matmul(x, w).array, x @ client.get(w).astype("f8"))


def test_a_handle_never_meets_another_version(client):
    old = client.put(normal(2, 2), "w")
    assert client.put(normal(2, 2), "w") == old
    with fails("ALREADY_EXISTS", "other content"):
        client.put(-normal(2, 2), "w")
    client.delete("w")
    client.put(-normal(2, 2), "w")
    for use in (client.get, client.delete, lambda w: client.linear(normal(2), w)):
        with fails("FAILED_PRECONDITION", old.digest):
            use(old)


def test_linear_applies_a_layers_own_bias(client):
    x, w, bias = normal(2, 4), normal(3, 4), normal(3)
    client.put(w, "layer")
    client.put(bias, "layer.attention")  # It sorts between the two.
    assert_close(client.linear(x, client.tensor("layer")).array, x @ w.T)

    client.put(bias, "layer.bias")
    layer = client.tensor("layer")
    assert layer == client.tensors("layer")[0]
    assert_close(client.linear(x, layer).array, x @ w.T + bias)
    assert_close(client.linear(x, layer, -bias).array, x @ w.T - bias)
    assert_close(client.linear(x, dataclasses.replace(layer, bias=None)).array, x @ w.T)
    assert_close(client.matmul(x, layer, transpose_b=True).array, x @ w.T)


def test_a_prefix_is_not_a_name(client):
    client.put(normal(1), "layers.10")
    with fails("NOT_FOUND", "'layers.1'"):
        client.tensor("layers.1")


def test_listing_goes_through_every_page(client):
    names = [f"many/{i:04}" for i in range(1001)]
    for name in [*names, "other"]:
        client.put(np.ones(1), name)
    assert [tensor.name for tensor in client.tensors("many/")] == names


def test_closing_deletes_only_its_own_unnamed_tensors(client, connect, address):
    other, kept = connect(address), client.put(normal(1))
    unnamed = [other.put(normal(1)) for _ in range(5)]
    named = other.put(normal(1), "named")
    client.delete(unnamed[0])
    other.delete(unnamed[1])
    other.close()
    assert client.tensors() == [named, kept]
    with fails("FAILED_PRECONDITION", "the client is closed"):
        other.info()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": ""}, "a name must have 1 to 512 bytes"),
        ({"store_as": "int3"}, "store_as must be one of.*int4, not 'int3'"),
        ({"store_as": "int4", "group_size": 48}, "not 48"),
        ({"group_size": 64}, "group_size applies only"),
    ],
)
def test_bad_puts(client, options, message):
    with fails("INVALID_ARGUMENT", message):
        client.put(normal(4, 256), **options)
    assert client.tensors() == []


def test_an_array_is_not_a_handle(client):
    for use in (client.get, client.delete):
        with fails("INVALID_ARGUMENT", "expected a StoredTensor or its name, not ndarray"):
            use(normal(2))


def test_info_and_the_package_have_the_servers_version(client):
    info = client.info()
    assert (info.version, info.device, info.limits.store_bytes) == (metadata.version("gemmd"), "cpu", 3 << 30)
