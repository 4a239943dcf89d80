"""Integers wider than int8 are multiplied exactly, or not at all."""

import numpy as np
import pytest
from support import assert_same, fails


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "i4", ">i4", "u4", "i8", "u8"])
def test_each_width_is_exact_and_never_wraps(client, dtype):
    limits = np.iinfo(dtype)
    a, b = np.random.default_rng(0).integers(max(limits.min, -(2**23)), min(limits.max, 2**23), (2, 64, 64))
    assert_same(client.matmul(a.astype(dtype), b.astype(dtype)).array, a @ b)


def test_lists_addends_and_stored_int8(client):
    w = client.put(np.array([[1, -128], [127, 2]], np.int8))
    result = client.linear([[2**40, 1]], w, bias=[1, -(2**50)], activation="relu")
    assert_same(result.array, np.array([[2**40 - 127, 0]]))


def test_in_chunks(client):
    a = np.random.default_rng(0).integers(-1000, 1000, (300, 4000), np.int16)
    assert_same(client.matmul(a, a[0]).array, a.astype(np.int64) @ a[0])


def test_the_bound_is_sharp(client):
    a, b = np.full((1, 2), 2**26), np.full((2, 1), -(2**26))
    assert client.matmul(a, b).array == -(2**53)
    for arguments in ({"a": a + 1}, {"a": a.T + 1, "transpose_a": True}, {"a": a, "bias": [-1]}):
        with fails("INVALID_ARGUMENT", r"a is int64.*past 2\*\*53; cast it to float64"):
            client.matmul(b=b, **arguments)


def test_the_most_negative_int64_is_not_mistaken_for_small(client):
    with fails("INVALID_ARGUMENT", "a sum could reach 9.22e"):
        client.matmul([np.iinfo(np.int64).min], [1])


@pytest.mark.parametrize(
    "options",
    [{"alpha": 0.5}, {"activation": "gelu"}, {"out_dtype": "float32"}, {"quantize_activations": True}],
)
def test_options_that_round_are_refused(client, options):
    with fails("INVALID_ARGUMENT", "can round; cast it to float64"):
        client.matmul([1, 2], [3, 4], **options)


def test_floats_beside_them_are_refused(client):
    weight = np.ones((2, 32), np.float32)
    for b in (weight, client.put(weight), client.put(weight, store_as="int4")):
        with fails("INVALID_ARGUMENT", "a is int64.*b does not hold plain integers; cast it to float64"):
            client.matmul([1, 2], b)


def test_int8_with_an_int32_bias_is_left_to_the_server(client):
    result = client.matmul(np.ones((1, 2), np.int8), np.ones((2, 1), np.int8), bias=np.array([5], np.int32))
    assert_same(result.array, np.array([[7]], np.float32))


def test_they_cannot_be_stored(client):
    with fails("INVALID_ARGUMENT", "array is int64, which cannot be stored; cast it"):
        client.put(np.arange(4))
