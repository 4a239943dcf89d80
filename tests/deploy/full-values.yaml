# Turns on everything in the chart.
image: {repository: gemmd, tag: "1.2", pullSecrets: [registry]}
tls: {secret: server, clientCaSecret: clients}
tokens: {secret: callers}
weights:
  volume: {persistentVolumeClaim: {claimName: models}}
  path: awq
server:
  queueBytes: 64MiB
  storeBytes: 256MiB
  drainDelaySeconds: 3
  extraArgs: [--streams=2]
resources: {limits: {memory: 16Gi}}
autoscaling: {enabled: true, queueMilliseconds: 2.5}
monitoring: {serviceMonitor: true, alerts: true, dashboard: true, labels: {release: prometheus}}
podAnnotations: {example.com/owner: search}
podLabels: {team: search}
runtimeClassName: nvidia
priorityClassName: serving
nodeSelector: {gpu: h100}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: spot, operator: DoesNotExist}]
