# An installation must set image.repository, and either `insecure` or TLS with tokens or a client CA.

image:
  repository: ""
  tag: ""  # The chart's appVersion by default.
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names of Secrets.

replicas: 2  # Each takes one GPU. Ignored with autoscaling.
device: cuda  # Or cpu, which takes no GPU and needs server.storeBytes.
gpuResource: nvidia.com/gpu

# These name Secrets in the release's namespace. Running servers notice changes to their contents.
tls:
  secret: ""  # With tls.crt and tls.key.
  clientCaSecret: ""  # With ca.crt. Every client must then show a certificate that it signed.
tokens:
  secret: ""  # With `tokens`, whose lines are `compute TOKEN` or `write TOKEN`.
insecure: false  # Lets anyone who can reach a pod read, store and delete tensors.

# What every replica loads before it is ready.
weights:
  volume: {}  # Any volume source, such as `persistentVolumeClaim: {claimName: models}`. It is mounted read-only.
  path: ""  # A file or folder in the volume; its root by default.

server:
  logFormat: json
  queueBytes: ""  # Sizes such as 512MiB; the server's own defaults if empty.
  storeBytes: ""
  drainDelaySeconds: 5  # A stopping pod serves this long, while Services and clients learn that it is going.
  drainSeconds: 20  # Then accepted requests have this long to be answered.
  connectionAgeSeconds: 300  # Clients reconnect this often, and so find new replicas. 0 is never.
  extraArgs: []  # Other flags, such as --store-as=int4.

# The host's share. The GPU is added to the limits.
resources:
  requests:
    cpu: 4
    memory: 4Gi

# An old pod goes before its successor comes, so an upgrade needs no spare GPU. With one to spare, swap the two.
rollingUpdate:
  maxSurge: 0
  maxUnavailable: 1

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Needs prometheus-adapter, with the rule in deploy/helm/prometheus-adapter.yaml.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 8
  queueMilliseconds: 5  # The mean wait for the GPU to aim for.

monitoring:
  serviceMonitor: false  # Needs the Prometheus Operator.
  alerts: false  # A PrometheusRule. Needs serviceMonitor.
  dashboard: false  # A ConfigMap for Grafana's dashboard sidecar.
  interval: 15s
  labels: {}  # For all three, such as the label by which your Prometheus selects them.

podAnnotations: {}
podLabels: {}
runtimeClassName: ""  # Often `nvidia`, where that is not the nodes' default runtime.
priorityClassName: ""
nodeSelector: {}  # Keep to one GPU model, so that every replica answers with the same bits.
affinity: {}
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
