"""Writes one-layer checkpoints with the formats' own packages.

Each writer fills a folder, and returns the N x K weight that the same package reads back. The layer is called
up_proj, and has a bias.
"""

import importlib.util
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
from safetensors.torch import save_file

# Where run.sh installs requirements-older.txt.
OLDER_PACKAGES = Path(sys.prefix) / "older"


def save(folder, layer_tensors, config=None, config_name="config.json"):
    folder.mkdir(parents=True, exist_ok=True)
    tensors = {f"up_proj.{key}": tensor.contiguous() for key, tensor in layer_tensors.items()}
    save_file(tensors, folder / "model.safetensors")
    if config:
        (folder / config_name).write_text(json.dumps(config, indent=2) + "\n")


def random_scales(shape):
    # They have so few bits that FP16 holds their products with 4-bit integers exactly.
    return torch.randint(8, 64, shape) / 1024


def on_the_grid(n, k, group_size, zeros, act_order=False):
    """A Linear whose weights are (q - zero) * scale, its [N, G] scales and zeros, and its group index."""
    group_size = k if group_size < 0 else group_size
    groups = torch.arange(k, dtype=torch.int32) // group_size
    if act_order:
        groups = groups[torch.randperm(k)]
    shape = (n, -(-k // group_size))
    scales, zeros = random_scales(shape), torch.randint(zeros.start, zeros.stop, shape).float()
    linear = torch.nn.Linear(k, n)
    linear.weight.data = (torch.randint(0, 16, (n, k)) - zeros[:, groups]) * scales[:, groups]
    return linear, scales, zeros, groups


def compressed_tensors(folder, n, k, preset, dtype=torch.float16, **changes):
    """`changes` are made to the weights' arguments in the package's preset scheme."""
    from compressed_tensors import ModelCompressor
    from compressed_tensors.quantization import (
        QuantizationArgs,
        QuantizationConfig,
        QuantizationStatus,
        apply_quantization_config,
        preset_name_to_scheme,
    )

    scheme = preset_name_to_scheme(preset, ["Linear"])
    weights = scheme.weights = QuantizationArgs(**scheme.weights.model_dump() | {"zp_dtype": None} | changes)
    model = torch.nn.ModuleDict({"up_proj": torch.nn.Linear(k, n, dtype=dtype)})
    apply_quantization_config(model, QuantizationConfig(config_groups={"group_0": scheme}))
    layer = model.up_proj
    for name, parameter in layer.named_parameters():
        if name.endswith("scale"):
            parameter.data = random_scales(parameter.shape).to(parameter.dtype)
    layer.weight.data.normal_(std=0.2 if weights.num_bits < 8 else 2)
    if not weights.symmetric:
        layer.weight_zero_point.data.random_(-8, 8)
    if hasattr(layer, "weight_g_idx"):
        layer.weight_g_idx.data = (torch.randperm(k) // weights.group_size).int()
    layer.quantization_status = QuantizationStatus.FROZEN

    compressor = ModelCompressor.from_pretrained_model(model, quantization_format=FORMATS.get(preset))
    compressor.compress_model(model)
    save(folder, layer.state_dict())
    compressor.update_config(str(folder))
    compressor.decompress_model(model)
    return layer.weight.data


# The package chooses the others by itself.
FORMATS = {"W4A16": "pack-quantized", "W4A16_ASYM": "pack-quantized"}


def gptqmodel(folder, n, k, format, group_size=32, zeros=range(16), act_order=False, bits=4):
    from gptqmodel.nn_modules.qlinear.torch import TorchLinear
    from gptqmodel.quantization import QuantizeConfig
    from gptqmodel.utils.model import convert_gptq_v1_to_v2_format_module, convert_gptq_v2_to_v1_format_module
    from gptqmodel.version import __version__

    settings = {"bits": bits, "group_size": group_size, "sym": zeros == range(8, 9), "desc_act": act_order}
    config = QuantizeConfig(format=format, offload_to_disk=False, **settings)
    config.meta_set_versionable("quantizer", [f"gptqmodel:{__version__}"])
    layer = TorchLinear(in_features=k, out_features=n, bias=True, **settings)
    layer.pack_original(*on_the_grid(n, k, group_size, zeros, act_order))
    if format == "gptq":
        convert_gptq_v2_to_v1_format_module(layer, config)
    save(folder, layer.state_dict(), {"quantization_config": config.to_dict()})
    if format == "gptq":
        convert_gptq_v1_to_v2_format_module(layer, bits, torch.int32)
    return layer.dequantize_weight().T


def auto_gptq(folder, n, k, group_size=32, act_order=False):
    # The package as a whole needs an older Transformers, but this module does not.
    source = OLDER_PACKAGES / "auto_gptq/nn_modules/qlinear/qlinear_cuda.py"
    module = importlib.util.module_from_spec(importlib.util.spec_from_file_location("qlinear", source))
    module.__loader__.exec_module(module)

    layer = module.QuantLinear(4, group_size, k, n, bias=True)
    # Its packing damages the neighbours of a zero point of 0.
    layer.pack(*on_the_grid(n, k, group_size, range(1, 16), act_order))
    config = {"bits": 4, "group_size": group_size, "desc_act": act_order, "sym": False}
    save(folder, layer.state_dict(), config, "quantize_config.json")
    layer.bias = None
    return layer(torch.eye(k)).T


def autoawq(folder, n, k, group_size=32, version="gemm"):
    from awq.models._config import AwqConfig
    from awq.modules.linear import WQLinear_GEMM, WQLinear_GEMV
    from awq.utils.packing_utils import dequantize_gemm

    linear, scales, zeros, _ = on_the_grid(n, k, group_size, range(16))
    config = {
        "quantization_config": AwqConfig(q_group_size=group_size, version=version).to_transformers_dict()
    }
    if version == "gemv":
        return save(
            folder,
            WQLinear_GEMV.from_linear(linear, 4, group_size, False, scales, zeros).state_dict(),
            config,
        )
    layer = WQLinear_GEMM.from_linear(linear, 4, group_size, False, scales.T, zeros.T)
    save(folder, layer.state_dict(), config)
    return dequantize_gemm(layer.qweight, layer.qzeros, layer.scales, 4, group_size).T


def transformers_fp8(folder, n, k, block=(128, 128)):
    from transformers import FineGrainedFP8Config
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize

    quantizer = SimpleNamespace(quantization_config=FineGrainedFP8Config(weight_block_size=block))
    tensors = Fp8Quantize(quantizer).convert({"weight": torch.randn(n, k) * torch.rand(n, 1)})
    config = {"quantization_config": quantizer.quantization_config.to_dict()}
    save(folder, tensors | {"bias": torch.randn(n)}, config)
    return Fp8Dequantize(quantizer).convert(tensors)["weight"]
