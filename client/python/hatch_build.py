"""Compiles the service's .proto files into gemmd/v1 whenever the package is built."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileProtos(BuildHookInterface):  # type: ignore[type-arg]  # The parameters vary by version.
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if (root / "PKG-INFO").exists():
            return  # A source distribution has them compiled already.
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "--proto_path=../../proto", "--include_imports"]
        outputs = ["--descriptor_set_out=gemmd/v1/descriptors.binpb", "--pyi_out=."]
        subprocess.run(
            [*protoc, *outputs, "gemmd/v1/tensor.proto", "gemmd/v1/matmul.proto"], cwd=root, check=True
        )
