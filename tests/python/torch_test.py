"""PyTorch's tensors, and the stand-in for its Linear."""

import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import fails

import gemmd
import gemmd.torch

torch.manual_seed(0)


@pytest.fixture
def blocking(address):
    with gemmd.Client(address) as client:
        yield client


@pytest.mark.parametrize(
    "dtype", ["float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "int8"]
)
def test_each_type_goes_and_comes_back(client, dtype):
    dtype = getattr(torch, dtype)
    a, b = (3 * torch.randn(10, 6)).to(dtype).T, (3 * torch.randn(10, 8)).to(dtype)[:, ::2]
    result = client.matmul(a, b, out_dtype=torch.float64).array
    torch.testing.assert_close(result, a.double() @ b.double(), rtol=1e-5, atol=1e-4)
    back = client.get(client.put(a), dtype)
    assert back.dtype == dtype and torch.equal(back.double(), a.double())


def test_results_are_of_the_callers_kind(client):
    x, w = torch.ones(2, 2, dtype=torch.bfloat16), client.put(torch.ones(2, 2, dtype=torch.bfloat16))
    result = client.linear(x, w)
    torch.testing.assert_close(result.array, 2 * x)
    torch.testing.assert_close(client.linear(result, w).array, 4 * x)
    torch.testing.assert_close(client.matmul(np.ones((2, 2)), x).array, 2 * x.double())
    torch.testing.assert_close(client.matmul(w, w, out_dtype=torch.float32).array, 2 * x.float())
    torch.testing.assert_close(client.matmul(x.long(), x.long()).array, 2 * x.long())
    assert type(client.linear(np.ones(2), w).array) is type(client.get(w)) is np.ndarray


def test_parameters_and_lazy_views(client):
    parameter = torch.nn.Parameter(torch.randn(3, 3, dtype=torch.bfloat16))
    negated = torch.randn(3, 3, dtype=torch.complex64).conj().imag
    torch.testing.assert_close(client.matmul(parameter, negated).array, parameter.detach().float() @ negated)


def test_a_large_result(client):
    a, b = torch.randn(5000, 1).bfloat16(), torch.randn(1, 1000).bfloat16()
    assert torch.equal(client.matmul(a, b).array, a * b)


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (torch.eye(2).to_sparse(), "a cannot be read as a dense array.*to_dense"),
        (torch.eye(2, device="meta"), "a cannot be read as a dense array.*meta"),
        (torch.eye(2, dtype=torch.complex64), "a is complex64.*cast"),
    ],
)
def test_what_is_not_a_real_matrix_is_refused(client, tensor, message):
    with fails("INVALID_ARGUMENT", message):
        client.matmul(tensor, torch.eye(2))


def test_the_package_does_not_import_torch():
    subprocess.run([sys.executable, "-c", "import gemmd, sys; assert 'torch' not in sys.modules"], check=True)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("batch", [(), (0,), (2, 3)])
def test_linear_stands_in(blocking, bias, dtype, batch):
    local, x = torch.nn.Linear(16, 5, bias, dtype=dtype), torch.randn(*batch, 16, dtype=dtype)
    served = gemmd.torch.Linear.from_linear(blocking, local)
    assert (served.in_features, served.out_features, list(served.parameters())) == (16, 5, [])
    with torch.inference_mode():
        torch.testing.assert_close(served(x), local(x))


def test_linear_on_a_named_int4_layer(blocking):
    local, x = torch.nn.Linear(64, 8), torch.randn(4, 64)
    gemmd.torch.Linear.from_linear(blocking, local, "layer", store_as="int4", group_size=32)
    served = gemmd.torch.Linear(blocking, blocking.tensor("layer"), activation="relu")
    expected = torch.relu(x @ blocking.get("layer", torch.float32).T + local.bias)
    torch.testing.assert_close(served(x), expected)
    assert repr(served) == "Linear(in_features=64, out_features=8, bias=True, weight='layer' (int4))"
    for tensor in blocking.tensors("layer"):
        blocking.delete(tensor)


def test_linear_keeps_the_inputs_type_unless_told(blocking):
    w, x = blocking.put(torch.randn(3, 4)), torch.randn(4).bfloat16()
    assert gemmd.torch.Linear(blocking, w)(x).dtype == torch.bfloat16
    assert gemmd.torch.Linear(blocking, w, out_dtype=torch.float32)(x).dtype == torch.float32


def test_linear_runs_with_gradients_on_but_refuses_backward(blocking):
    served = gemmd.torch.Linear.from_linear(blocking, torch.nn.Linear(4, 4))
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), served, torch.nn.ReLU(inplace=True))
    loss = copy.deepcopy(model)(torch.randn(2, 4)).sum()
    with pytest.raises(RuntimeError, match="inference only"):
        loss.backward()


def test_linear_needs_a_stored_matrix(blocking):
    for weight in (torch.eye(2), blocking.put(torch.ones(2))):
        with fails("INVALID_ARGUMENT", "weight must be a stored matrix"):
            gemmd.torch.Linear(blocking, weight)
