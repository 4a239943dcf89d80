# Prometheus alert rules for the scrape job named gemmd. The chart puts its release's job in that name's place.
groups:
  - name: gemmd
    rules:
      - alert: GemmdUnavailable
        expr: absent(gemmd_ready{job="gemmd"}) or max by (job) (gemmd_ready{job="gemmd"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} is ready.

      - alert: GemmdFailingRequests
        expr: |
          sum by (job, instance) (rate(gemmd_requests_total{job="gemmd", code=~"INTERNAL|UNKNOWN|DATA_LOSS|UNAVAILABLE"}[5m]))
            / sum by (job, instance) (rate(gemmd_requests_total{job="gemmd"}[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests."

      - alert: GemmdReplicaDown
        expr: up{job="gemmd"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus."

      - alert: GemmdReplicaNotReady
        expr: gemmd_ready{job="gemmd"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is running but not ready."

      - alert: GemmdRestarting
        expr: resets(gemmd_device_busy_seconds_total{job="gemmd"}[1h]) > 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} restarted {{ $value }} times in an hour."

      - alert: GemmdRefusingRequests
        expr: |
          sum by (job) (rate(gemmd_requests_total{job="gemmd", code="RESOURCE_EXHAUSTED"}[5m]))
            / sum by (job) (rate(gemmd_requests_total{job="gemmd"}[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.job }} are past a limit."

      - alert: GemmdRejectingCallers
        expr: |
          sum by (job) (rate(gemmd_requests_total{job="gemmd", code=~"UNAUTHENTICATED|PERMISSION_DENIED"}[5m]))
            / sum by (job) (rate(gemmd_requests_total{job="gemmd"}[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.job }} lack the right token."

      - alert: GemmdQueueSlow
        expr: |
          histogram_quantile(0.99, sum by (job, instance, le) (rate(gemmd_stage_seconds_bucket{job="gemmd", stage="queue"}[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: On {{ $labels.instance }}, one request in 100 waits {{ $value | humanizeDuration }} or more.

      - alert: GemmdStoreNearlyFull
        expr: |
          gemmd_budget_used_bytes{job="gemmd", budget="store"} / gemmd_budget_limit_bytes{job="gemmd", budget="store"} > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The store on {{ $labels.instance }} is {{ $value | humanizePercentage }} full.

      - alert: GemmdKernelDropped
        expr: gemmd_kernel_dropped{job="gemmd"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kernel }} failed its start-up check on {{ $labels.instance }}."
