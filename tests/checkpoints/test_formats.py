"""Quantized layers, against the dequantization of the package that wrote them."""

import filecmp
from functools import partial

import make_samples
import pytest
import torch
from writers import auto_gptq, autoawq, compressed_tensors, gptqmodel, transformers_fp8

# Several chunks long, and where the package allows it, with a short last group or block.
LAYERS = {
    "packed": partial(compressed_tensors, n=1500, k=2048, preset="W4A16"),
    "packed_bf16": partial(compressed_tensors, n=100, k=256, preset="W4A16", dtype=torch.bfloat16),
    "packed_asymmetric": partial(compressed_tensors, n=1501, k=2048, preset="W4A16_ASYM", group_size=64),
    "packed_by_row": partial(
        compressed_tensors, n=1501, k=2001, preset="W4A16_ASYM", strategy="channel", group_size=None
    ),
    "unpacked_fp8_activations": partial(compressed_tensors, n=1500, k=2048, preset="W4AFP8"),
    "unpacked_int8_activations": partial(compressed_tensors, n=100, k=256, preset="W4A8"),
    "int8": partial(compressed_tensors, n=1001, k=1501, preset="W8A8"),
    "fp8_tensor": partial(compressed_tensors, n=1001, k=1501, preset="FP8"),
    "fp8_row": partial(compressed_tensors, n=1001, k=1501, preset="FP8_DYNAMIC"),
    "fp8_short_blocks": partial(compressed_tensors, n=1001, k=1536, preset="FP8_BLOCK"),
    "fp8_scale_inv": partial(transformers_fp8, n=1024, k=1536),
    "fp8_one_scale_inv": partial(transformers_fp8, n=100, k=300, block=None),
    "gptq": partial(gptqmodel, n=1536, k=2048, format="gptq", group_size=128),
    "gptq_short_group": partial(gptqmodel, n=96, k=576, format="gptq", group_size=128, act_order=True),
    "gptq_by_row": partial(gptqmodel, n=96, k=576, format="gptq", group_size=-1, zeros=range(8, 9)),
    "gptq_v2": partial(gptqmodel, n=1536, k=2048, format="gptq_v2", group_size=64, act_order=True),
    "auto_gptq": partial(auto_gptq, n=256, k=512, group_size=128, act_order=True),
    "awq": partial(autoawq, n=1536, k=2048, group_size=128),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer_is_what_its_package_reads(load, tmp_path, name):
    expected = LAYERS[name](tmp_path).detach()
    server = load(tmp_path)
    weight = server.result("get", "up_proj", "--dtype=float64")
    assert torch.equal(weight.to(expected.dtype), expected)

    x = torch.randn(3, weight.shape[1])
    exact = x.double() @ weight.T + server.result("get", "up_proj.bias")
    assert (server.linear(x, "up_proj") - exact).norm() < 1e-4 * exact.norm()


@pytest.mark.parametrize(
    ("writer", "refusal"),
    [
        (partial(gptqmodel, format="gptq", bits=8), "8-bit GPTQ"),
        (partial(autoawq, group_size=128, version="gemv"), '"gemv" version'),
        (partial(compressed_tensors, preset="W8A16"), '8-bit "int" weights'),
        (partial(compressed_tensors, preset="W3A16"), '3-bit "int" weights'),
        (partial(compressed_tensors, preset="MXFP4A16", dtype=torch.bfloat16), '4-bit "float" weights'),
    ],
)
def test_other_formats_are_refused_by_name(serve, tmp_path, writer, refusal):
    writer(tmp_path, 128, 256)
    server = serve()
    with pytest.raises(RuntimeError, match=refusal):
        server.ctl("put", tmp_path)
    assert server.ctl("ls") == ""


def test_committed_samples_are_what_the_packages_write(tmp_path):
    make_samples.write_all(tmp_path)
    files = [path.relative_to(tmp_path) for path in tmp_path.rglob("*.safetensors")]
    assert filecmp.cmpfiles(tmp_path, make_samples.FOLDER, files, shallow=False) == (files, [], [])
