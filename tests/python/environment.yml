# Python with PyTorch for the CPU: 130 MB, where PyPI's build brings gigabytes of CUDA libraries.
name: gemmd-torch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pip
  - python=3.12
  - pytorch=2.13=cpu_generic*
