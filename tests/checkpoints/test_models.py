"""Whole models, as Transformers saves and caches them, against its own forward pass."""

from pathlib import Path

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from transformers.pytorch_utils import Conv1D


def assert_same_layers(server, model, within=""):
    """Gives each linear layer on the server the input that it had in the model."""
    calls = {}
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.Linear | Conv1D) and within in name:
            module.register_forward_hook(lambda _, x, y, name=name: calls.update({name: (x[0], y)}))
    with torch.no_grad():
        model.eval()(torch.arange(1, 6)[None])
    assert len(calls) >= 4
    for name, (x, y) in calls.items():
        assert (server.linear(x, name) - y).norm() < 1e-5 * y.norm(), name


# The two GPTs have the same names for their layers, but only GPT-2 transposes them.
@pytest.mark.parametrize("model_type", ["gpt2", "gpt_bigcode", "llama"])
def test_sharded_model(load, tmp_path, model_type):
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 100}
    config = transformers.AutoConfig.for_model(model_type, tie_word_embeddings=False, **sizes)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        parameter.data.normal_(std=0.1)
    model.save_pretrained(tmp_path, max_shard_size="100KB")
    assert (tmp_path / "model.safetensors.index.json").exists()
    assert_same_layers(load(tmp_path), model)


def test_model_that_gptqmodel_quantized(load, tmp_path, monkeypatch):
    monkeypatch.setenv("GPTQMODEL_CPU_WORKERS", "2")  # Its own choice is too few on two cores.
    monkeypatch.chdir(tmp_path)  # It writes logs there.
    from gptqmodel import BACKEND, GPTQModel, QuantizeConfig

    dense, quantized = str(tmp_path / "dense"), str(tmp_path / "quantized")
    tokenizer = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")
    tokenizer.save_pretrained(dense)
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 1, "num_attention_heads": 4}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), **sizes)
    transformers.LlamaForCausalLM(config).half().save_pretrained(dense)
    settings = QuantizeConfig(
        group_size=32, sym=False, desc_act=True, offload_to_disk=False, pack_impl="original"
    )
    model = GPTQModel.load(dense, settings, device="cpu")
    texts = [{"input_ids": ids, "attention_mask": [1] * 64} for ids in torch.randint(5000, (8, 64)).tolist()]
    model.quantize(texts, backend=BACKEND.GPTQ_TORCH)
    model.save(quantized)

    server = load(quantized)
    model = GPTQModel.load(quantized, device="cpu", dtype=torch.float16, backend=BACKEND.GPTQ_TORCH).model
    layers = {name: layer for name, layer in model.named_modules() if hasattr(layer, "qweight")}
    assert len(layers) == 7
    for name, layer in layers.items():
        expected = layer.dequantize_weight().T
        assert torch.equal(server.result("get", name).to(expected.dtype), expected), name


def download(name):
    return Path(snapshot_download(name, allow_patterns=["config.json", "model.safetensors"]))


def test_gpt2_from_the_cache(load):
    snapshot = download("openai-community/gpt2")
    assert_same_layers(load(snapshot.parents[1]), transformers.GPT2Model.from_pretrained(snapshot), "h.11.")


def test_smollm2_from_the_cache(load):
    snapshot = download("HuggingFaceTB/SmolLM2-135M-Instruct")
    model = transformers.AutoModelForCausalLM.from_pretrained(snapshot, dtype=torch.float32)
    assert_same_layers(load(snapshot), model, "layers.29.")

    server = load(snapshot, "--tensor=*.0.mlp.*", "--store-as=int4", "--group-size=64")
    weight = model.model.layers[0].mlp.up_proj.weight
    error = (server.result("get", "model.layers.0.mlp.up_proj") - weight).norm() / weight.norm()
    assert 0.05 < error < 0.12
