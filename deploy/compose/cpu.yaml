# Laid over compose.yaml, for a machine with no GPU.
services:
  gemmd:
    command: [--insecure, --device=cpu]
    deploy: !reset null
