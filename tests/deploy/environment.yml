# What the files in deploy/ are tested against.
name: gemmd-deploy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - docker-compose=5.5
  - etcd=3.4
  - grpcurl=1.9
  - kubernetes-client=1.34
  - kubernetes-helm=4.2
  - kubernetes-server=1.34
  - openssl=3
  - prometheus=2.34
  - pytest=9
  - python=3.12
  - pyyaml=6
