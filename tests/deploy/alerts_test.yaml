# For `promtool test rules`. Series have a sample a minute. A check with no exp_alerts expects silence.
rule_files: [../../deploy/helm/gemmd/monitoring/alerts.yaml]

tests:
  - name: one replica stops being ready, then the other
    interval: 1m
    input_series:
      - {series: 'gemmd_ready{job="gemmd", instance="a"}', values: 0x30}
      - {series: 'gemmd_ready{job="gemmd", instance="b"}', values: 1x19 0x10}
    alert_rule_test:
      - {alertname: GemmdReplicaNotReady, eval_time: 14m}
      - alertname: GemmdReplicaNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: gemmd, instance: a}
            exp_annotations: {summary: a is running but not ready.}
      - {alertname: GemmdUnavailable, eval_time: 21m}
      - alertname: GemmdUnavailable
        eval_time: 22m
        exp_alerts: &unavailable
          - exp_labels: {severity: critical, job: gemmd}
            exp_annotations: {summary: No replica of gemmd is ready.}

  - name: the only replica dies, while another job's is well
    interval: 1m
    input_series:
      - {series: 'up{job="gemmd", instance="a"}', values: 1 0x10}
      - {series: 'gemmd_ready{job="gemmd", instance="a"}', values: 1 stale}
      - {series: 'gemmd_ready{job="other", instance="b"}', values: 1x10}
    alert_rule_test:
      - {alertname: GemmdUnavailable, eval_time: 3m, exp_alerts: *unavailable}
      - {alertname: GemmdReplicaDown, eval_time: 5m}
      - alertname: GemmdReplicaDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: gemmd, instance: a}
            exp_annotations: {summary: a does not answer Prometheus.}

  - name: one restart, then a second
    interval: 1m
    input_series:
      - {series: 'gemmd_device_busy_seconds_total{job="gemmd", instance="a"}', values: 0+9x9 0+9x9 0+9x9}
    alert_rule_test:
      - {alertname: GemmdRestarting, eval_time: 19m}
      - alertname: GemmdRestarting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: gemmd, instance: a}
            exp_annotations: {summary: a restarted 2 times in an hour.}

  - name: many requests go wrong
    interval: 1m
    input_series:
      - {series: 'gemmd_requests_total{job="gemmd", instance="a", code="OK"}', values: 0+650x20}
      - {series: 'gemmd_requests_total{job="gemmd", instance="a", code="INTERNAL"}', values: 0+50x20}
      - {series: 'gemmd_requests_total{job="gemmd", instance="a", code="RESOURCE_EXHAUSTED"}', values: 0+100x20}
      - {series: 'gemmd_requests_total{job="gemmd", instance="a", code="UNAUTHENTICATED"}', values: 0+200x20}
    alert_rule_test:
      - alertname: GemmdFailingRequests
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, job: gemmd, instance: a}
            exp_annotations: {summary: a fails 5% of its requests.}
      - alertname: GemmdRefusingRequests
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: gemmd}
            exp_annotations: {summary: 10% of requests to gemmd are past a limit.}
      - alertname: GemmdRejectingCallers
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: gemmd}
            exp_annotations: {summary: 20% of requests to gemmd lack the right token.}

  - name: a few requests go wrong, and callers make many mistakes
    interval: 1m
    input_series:
      - {series: 'gemmd_requests_total{job="gemmd", instance="a", code="OK"}', values: 0+500x20}
      - {series: 'gemmd_requests_total{job="gemmd", instance="a", code="INVALID_ARGUMENT"}', values: 0+500x20}
      - {series: 'gemmd_requests_total{job="gemmd", instance="a", code="INTERNAL"}', values: 0+9x20}
      - {series: 'gemmd_requests_total{job="gemmd", instance="a", code="RESOURCE_EXHAUSTED"}', values: 0+9x20}
      - {series: 'gemmd_requests_total{job="gemmd", instance="a", code="UNAUTHENTICATED"}', values: 0+9x20}
    alert_rule_test:
      - {alertname: GemmdFailingRequests, eval_time: 20m}
      - {alertname: GemmdRefusingRequests, eval_time: 20m}
      - {alertname: GemmdRejectingCallers, eval_time: 20m}

  - name: requests wait on one replica, and merely take long on the other
    interval: 1m
    input_series:
      - {series: 'gemmd_stage_seconds_bucket{job="gemmd", instance="a", stage="queue", le="0.25"}', values: 0+98x20}
      - {series: 'gemmd_stage_seconds_bucket{job="gemmd", instance="a", stage="queue", le="+Inf"}', values: 0+100x20}
      - {series: 'gemmd_stage_seconds_bucket{job="gemmd", instance="b", stage="kernel", le="0.25"}', values: 0x20}
      - {series: 'gemmd_stage_seconds_bucket{job="gemmd", instance="b", stage="kernel", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: GemmdQueueSlow, eval_time: 10m}
      - alertname: GemmdQueueSlow
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: gemmd, instance: a}
            exp_annotations: {summary: "On a, one request in 100 waits 250ms or more."}

  - name: the store fills
    interval: 1m
    input_series:
      - {series: 'gemmd_budget_used_bytes{job="gemmd", instance="a", budget="store"}', values: 90x19 95x20}
      - {series: 'gemmd_budget_limit_bytes{job="gemmd", instance="a", budget="store"}', values: 100x40}
    alert_rule_test:
      - {alertname: GemmdStoreNearlyFull, eval_time: 34m}
      - alertname: GemmdStoreNearlyFull
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: gemmd, instance: a, budget: store}
            exp_annotations: {summary: The store on a is 95% full.}

  - name: a kernel fails its check
    interval: 1m
    input_series:
      - {series: 'gemmd_kernel_dropped{job="gemmd", instance="a", kernel="sm90_w4a8"}', values: 0 1}
    alert_rule_test:
      - {alertname: GemmdKernelDropped, eval_time: 0m}
      - alertname: GemmdKernelDropped
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, job: gemmd, instance: a, kernel: sm90_w4a8}
            exp_annotations: {summary: sm90_w4a8 failed its start-up check on a.}
