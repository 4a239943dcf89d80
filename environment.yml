# The whole toolchain. ./dev installs it into .env/, so nothing needs root.
name: gemmd
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Building and packing
  - ccache=4.14
  - cmake=4.4
  - gxx_linux-64=14.4
  - ninja=1.13
  - patchelf=0.19
  - sysroot_linux-64=2.28
  - xz=5.8
  # CUDA
  - cuda-version=13.0
  - cuda-cudart-dev
  - cuda-cuobjdump
  - cuda-driver-dev
  - cuda-nvcc
  - cutlass=4.3.5
  - libcublas-dev
  - libcurand-dev  # Only for headers that CUTLASS includes.
  # Libraries
  - cli11=2.7
  - cpp-httplib=0.43
  - gperftools=2.18
  - hdrhistogram-c=0.11
  - indicators=2.3
  - libgrpc=1.82
  - nlohmann_json=3.12
  - openblas=0.3.34
  - prometheus-cpp=1.3
  - xxhash=0.8
  # Tests
  - gmock=1.17
  - grpcurl=1.9
  - gtest=1.17
