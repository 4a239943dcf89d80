apiVersion: v2
name: gemmd
description: A gRPC service that multiplies matrices on a GPU
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
