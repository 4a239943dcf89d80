"""Chains and kept results."""

import re

import numpy as np
import pytest
import torch
from support import ROOT, assert_close, assert_same, fails, normal

import gemmd


def test_the_manuals_chains_are_right(client):
    x, a = normal(3, 8), normal(20, 8)
    shapes = {"gate_weight": (12, 8), "up_weight": (12, 8), "down_weight": (8, 12), "weight": (5, 8)}
    arrays = {name: normal(*shape) + index for index, (name, shape) in enumerate(shapes.items())}
    arrays |= {"lora_a": normal(2, 8), "lora_b": normal(5, 2)}
    names = {"gemmd": gemmd, "client": client, "x": x, "a": a}
    names |= {name: client.put(array) for name, array in arrays.items()}
    kept, chains = re.findall(r"```python\n(.*?)```", (ROOT / "docs/chains.md").read_text(), re.DOTALL)

    exec(kept, names)  # noqa: S102
    assert_close(names["y"], x @ a.T @ a)
    exec(chains, names)  # noqa: S102
    gate = x @ arrays["gate_weight"].T
    hidden = gate / (1 + np.exp(-gate)) * (x @ arrays["up_weight"].T)
    assert_close(names["y"], hidden @ arrays["down_weight"].T)
    base = x @ arrays["weight"].T
    assert_close(names["result"].array, base + 2 * x @ arrays["lora_a"].T @ arrays["lora_b"].T)
    assert_close(names["result"].earlier[0].array, base)
    assert names["result"].earlier[1].array is None


@pytest.mark.parametrize("rows", [4, 1_000_000])
def test_a_kept_result_is_a_stored_tensor(client, rows):
    a, b = normal(rows, 3), normal(3, 2)
    result = client.matmul(a, b, keep="kept")
    assert (result.array, result.kept.shape) == (None, (rows, 2))
    assert_same(client.get(result.kept), client.matmul(a, b).array)
    assert client.put(client.get("kept"), "kept").digest == result.kept.digest


def test_a_chain_reads_its_arrays_when_it_is_run_and_answers_in_their_kind(client):
    x, chain = torch.ones(2, 2), gemmd.Chain()
    chain.matmul(chain.matmul(x, x, returned=True), chain.matmul(x, x, keep="square"))
    for _ in range(2):
        result = client.run(chain)
        assert torch.equal(result.array, torch.full((2, 2), 8.0))
        assert torch.equal(result.earlier[0].array, torch.full((2, 2), 2.0))
        assert result.earlier[1].kept.name == "square"
    x *= 2
    with fails("ALREADY_EXISTS", "step 1: keep: "):
        client.run(chain)
    client.delete("square")
    assert torch.equal(client.run(chain).array, torch.full((2, 2), 128.0))


@pytest.mark.parametrize("steps", [1, 2])
def test_a_large_result_streams_and_a_missing_weight_is_uploaded_again(client, connect, address, steps):
    column, chain = normal(2000, 1), gemmd.Chain()
    weight = client.put(column, "column")
    chain.linear(column if steps == 1 else chain.matmul(column, np.ones((1, 1), np.float32)), weight)
    connect(address).delete("column")
    assert_same(client.run(chain).array, column * column.T)


def test_mistakes_name_their_step(client):
    x, chain = normal(2, 3), gemmd.Chain()
    with fails("INVALID_ARGUMENT", "no steps"):
        client.run(chain)
    with fails("INVALID_ARGUMENT", "step 0: b must be an earlier step of the same chain"):
        chain.matmul(x, gemmd.Chain().linear(x, x))
    chain.matmul(x, chain.linear(x, x))
    with fails("INVALID_ARGUMENT", "step 1: a has 3 columns but b has 2 rows"):
        client.run(chain)
