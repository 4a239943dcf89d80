"""The model under test, and the text that it is measured on."""

from pathlib import Path

import huggingface_hub
import torch
import transformers

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
HEAD, EMBEDDING = "lm_head", "model.embed_tokens"  # They share one weight, which is saved as the embedding.

folder = huggingface_hub.snapshot_download(
    NAME, allow_patterns=["*.json", "*.safetensors"], ignore_patterns="*/*"
)
tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
passage = tokenizer(Path(__file__).with_name("passage.txt").read_text(), return_tensors="pt").input_ids


def load():
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).requires_grad_(
        False
    )


def linear_layers(model):
    return {name: layer for name, layer in model.named_modules() if isinstance(layer, torch.nn.Linear)}
