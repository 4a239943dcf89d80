"""The Open Inference Protocol, through unmodified tritonclient and perf_analyzer."""

import os
import re
import subprocess

import grpc
import ml_dtypes
import numpy as np
import pytest
import tritonclient.grpc as triton
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

RANDOM = np.random.default_rng(0)
WEIGHT = RANDOM.standard_normal((48, 128), np.float32)
BIAS = RANDOM.standard_normal(48, np.float32)
X = RANDOM.standard_normal((3, 128), np.float32)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    np.save(folder / "layer.npy", WEIGHT)
    np.save(folder / "layer.bias.npy", BIAS)
    command = ["gemmd", "--listen=127.0.0.1:0", "--metrics-listen=none", f"--weights={folder}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            put = ["put", folder / "layer.npy", "--name=packed", "--store-as=int4"]
            subprocess.run(["gemmctl", f"--server={address}", *put], check=True)
            yield address
        finally:
            server.terminate()


@pytest.fixture
def client(address):
    with triton.InferenceServerClient(address) as client:
        yield client


def inputs(**arrays):
    return [
        triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
        for name, array in arrays.items()
    ]


def error(actual, expected):
    assert actual.shape == expected.shape
    return np.linalg.norm(actual.astype(np.float64) - expected) / np.linalg.norm(expected)


def test_stored_matrices_are_models(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.get_server_metadata().name == "gemmd"
    assert [m.name for m in client.get_model_repository_index().models] == ["matmul", "layer", "packed"]
    assert client.is_model_ready("layer", "1")
    assert not any(client.is_model_ready(*model) for model in [("layer.bias",), ("none",), ("layer", "2")])
    metadata = client.get_model_metadata("packed")
    ports = [(t.name, t.datatype, list(t.shape)) for t in (*metadata.inputs, *metadata.outputs)]
    assert ports == [("x", "BF16", [-1, 128]), ("y", "BF16", [-1, 48])]
    assert list(client.get_model_config("layer").config.input[0].dims) == [128]


def test_a_layer_adds_its_bias_and_reports_timing(client):
    result = client.infer("layer", inputs(x=X), outputs=[triton.InferRequestedOutput("y")], request_id="7")
    assert error(result.as_numpy("y"), X @ WEIGHT.T + BIAS) < 5e-6
    response = result.get_response()
    assert response.id == "7"
    assert 0 < response.parameters["kernel_us"].double_param <= response.parameters["total_us"].double_param
    assert response.parameters["batch_size"].int64_param == 1


def test_parameters_choose_the_options(client):
    parameters = {"activation": "relu", "quantize_activations": True, "out_dtype": "FP16"}
    x = X.astype(ml_dtypes.bfloat16)
    y = client.infer("packed", inputs(x=x), parameters=parameters, priority=2, timeout=10**7).as_numpy("y")
    assert y.dtype == np.float16
    assert 0.01 < error(y, np.maximum(X @ WEIGHT.T, 0)) < 0.2


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.int8])
def test_matmul_takes_both_operands_in_either_order(client, dtype):
    a, b = np.arange(24).reshape(2, 3, 4) % 5, np.arange(8).reshape(4, 2) - 3
    d = client.infer("matmul", inputs(b=b.astype(dtype), a=a.astype(dtype))).as_numpy("d")
    assert d.dtype == (np.int32 if dtype == np.int8 else dtype)
    np.testing.assert_array_equal(d, a @ b)


def test_numbers_may_come_as_contents(address):
    def multiply(values):
        request = service_pb2.ModelInferRequest(model_name="matmul")
        request.inputs.add(name="a", datatype="FP32", shape=[2], contents={"fp32_contents": values})
        request.inputs.add(name="b", datatype="FP32", shape=[2], contents={"fp32_contents": [3, 4]})
        with grpc.insecure_channel(address) as channel:
            return service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer(request)

    assert np.frombuffer(multiply([1, 2]).raw_output_contents[0], np.float32) == [11]
    with pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
        multiply([1])


@pytest.mark.parametrize(
    ("model", "arrays", "options", "cause"),
    [
        ("none", {"x": X}, {}, 'NOT_FOUND.*no tensor is stored as "none"'),
        ("layer", {"input": X}, {}, "one input is x"),
        ("matmul", {"a": X}, {}, "two inputs are a and b"),
        ("layer", {"x": X[:, :5]}, {}, "5 columns"),
        ("layer", {"x": X.astype(np.int64)}, {}, 'x: the type "INT64" is not one of FP64'),
        ("layer", {"x": X}, {"outputs": [triton.InferRequestedOutput("z")]}, "output is y"),
        ("layer", {"x": X}, {"parameters": {"activation": "tanh"}}, '"activation": "tanh" is not one'),
        ("layer", {"x": X}, {"parameters": {"alpha": 2}}, '"alpha": no parameter has this name'),
    ],
)
def test_bad_requests_get_their_cause(client, model, arrays, options, cause):
    with pytest.raises(InferenceServerException, match=cause):
        client.infer(model, inputs(**arrays), **options)


@pytest.mark.parametrize(
    "flags", ["-m layer", "-m packed -b 4 --async", "-m matmul --shape a:2,8 --shape b:8,3"]
)
def test_perf_analyzer_measures_a_model(address, flags):
    brief = "--measurement-interval 200 --stability-percentage 999 --concurrency-range 2"
    command = [*os.environ["PERF_ANALYZER"].splitlines(), "-i", "grpc", "-u", address]
    ran = subprocess.run(
        command + f"{flags} {brief}".split(), capture_output=True, text=True, check=False, timeout=60
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert float(re.search(r"throughput: ([\d.]+) infer/sec", ran.stdout)[1]) > 0
