# For Triton's clients. perf_analyzer is built for glibc 2.38, so it runs on this one whatever the machine has.
name: gemmd-inference
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - libstdcxx
  - pip
  - sysroot_linux-64=2.39
