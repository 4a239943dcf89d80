version: v2
lint:
  use: [STANDARD, COMMENTS]
  ignore: [grpc, inference]  # Their names are fixed by others.
