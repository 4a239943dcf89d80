"""matmul and linear: shapes, options, results and failures."""

import concurrent.futures
import math
import pickle

import ml_dtypes
import numpy as np
import pytest
from support import assert_close, assert_same, fails, normal

import gemmd


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((7, 5), (5, 3)),
        ((5,), (5, 3)),
        ((7, 5), (5,)),
        ((5,), (5,)),
        ((2, 1, 7, 5), (4, 5, 3)),
        ((0, 5), (5, 3)),
        ((7, 0), (0, 3)),
        ((0, 7, 5), (1, 5, 3)),
    ],
)
def test_shapes_follow_numpy(client, a, b):
    a, b = normal(*a), normal(*b)
    for _ in range(2):  # The second answer is read without protobuf.
        assert_close(client.matmul(a, b).array, np.asarray(a.astype(np.float64) @ b))


def test_a_repeated_product_gets_its_own_writable_answer(client):
    results = [client.matmul(np.full((2, 2), i, np.float32), np.eye(2, dtype=np.float32)) for i in range(3)]
    for i, result in enumerate(results):
        assert result.array.flags.writeable and result.array.flags.aligned
        assert (result.array == i).all()
        assert (result.device, result.batch_size) == ("cpu", 1)
        assert result.kernel in [kernel.name for kernel in client.info().kernels]
        assert 0 < result.timing.kernel_us <= result.timing.total_us


def test_a_result_can_be_an_operand_printed_and_pickled(client):
    result = client.matmul([[1.0, 2.0]], [[3.0], [4.0]])
    assert client.matmul(result, result).array == 121
    assert np.asarray(result) == 11
    assert "device='cpu'" in repr(result)
    assert pickle.loads(pickle.dumps(result)).timing == result.timing


def test_transposes_and_epilogue(client):
    a, b, c, bias = normal(5, 7), normal(3, 5), normal(7, 3), normal(3)
    result = client.matmul(a, b, c=c, bias=bias, transpose_a=True, transpose_b=True, alpha=0.5, beta=-2)
    assert_close(result.array, 0.5 * a.T @ b.T - 2 * c + bias)
    assert_close(client.matmul(a.T, b.T, c=c, alpha=0).array, c)


@pytest.mark.parametrize(
    ("activation", "function"),
    [
        ("relu", lambda x: max(x, 0.0)),
        ("gelu", lambda x: x / 2 * (1 + math.erf(x / math.sqrt(2)))),
        ("gelu_tanh", lambda x: x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))),
        ("silu", lambda x: x / (1 + math.exp(-x))),
    ],
)
def test_linear_with_each_activation(client, activation, function):
    x, w, bias = normal(2, 4, 6), normal(9, 6), normal(9)
    result = client.linear(x, client.put(w), bias=bias, activation=activation)
    assert_close(result.array, np.vectorize(function)(x.astype(np.float64) @ w.T + bias))


@pytest.mark.parametrize(
    "out_dtype", ["bfloat16", ml_dtypes.bfloat16, np.float16, "f8", np.dtype("f4"), float]
)
def test_out_dtype_in_any_spelling(client, out_dtype):
    ones = np.ones((2, 2), np.float32)
    assert_same(client.matmul(ones, ones, out_dtype=out_dtype).array, np.full((2, 2), 2, out_dtype))


def test_activations_are_quantized_only_if_asked(client):
    x, w = normal(8, 256), client.put(normal(64, 256), store_as="int4")
    exact = x.astype(np.float64) @ client.get(w).T
    assert_close(client.linear(x, w).array, exact)
    rounded = client.linear(x, w, quantize_activations=True).array
    assert 0.01 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"activation": "swish"}, "activation must be one of None, 'relu'.*not 'swish'"),
        ({"precision": "tf32"}, "precision must be one of 'default', 'fast'"),
        ({"out_dtype": "float128"}, "out_dtype must be one of float64, "),
        ({"out_dtype": "nonsense"}, "out_dtype must be one of"),
        ({"out_dtype": "int8"}, "out_dtype cannot be int8"),
        ({"kernel": "no_such_kernel"}, "no_such_kernel"),
        ({"transpose_b": True}, "a has 3 columns but b has 4 rows"),
        ({"bias": normal(5)}, r"bias has shape \[5\]"),
        ({"alpha": math.nan}, "must be finite"),
    ],
)
def test_bad_options_are_named(client, options, message):
    with fails("INVALID_ARGUMENT", message):
        client.matmul(normal(2, 3), normal(3, 4), **options)


def test_an_error_survives_pickling(client):
    with fails("INVALID_ARGUMENT", "^INVALID_ARGUMENT: a has no dimensions") as caught:
        client.matmul(2.0, normal(3))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.code, copy.message) == (caught.value.code, caught.value.message)


def test_threads_share_a_client(address):
    with gemmd.Client(address) as client, concurrent.futures.ThreadPoolExecutor(8) as pool:
        w, inputs = client.put(normal(32, 64)), [normal(1 + i % 3, 64) + i for i in range(200)]
        for x, result in zip(inputs, pool.map(lambda x: client.linear(x, w), inputs), strict=True):
            assert_same(result.array, client.linear(x, w).array)
