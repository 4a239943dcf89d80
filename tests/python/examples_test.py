"""The examples check their own answers."""

import subprocess
import sys

import pytest
from support import ROOT


@pytest.mark.parametrize(
    "example", sorted((ROOT / "examples/python").glob("*.py")), ids=lambda path: path.name
)
def test_example(example, address):
    subprocess.run([sys.executable, example, address], check=True)
