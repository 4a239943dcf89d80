# The interpreter for the Python client's tests and for the benchmark's peers. Packages come from PyPI.
name: gemmd-python
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
