# The linters. ./dev lint installs them into .env-lint/, so that building does not wait for them.
name: gemmd-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - buf=1.66
  - clang-tools=22.1
  - clangxx=22.1  # For the compiler's own headers, which clang-tidy needs.
  - compiler-rt=22.1  # Sanitizers and libFuzzer.
  - mypy=2.3
  - python=3.11
  - ruff=0.16
  - shellcheck=0.11
