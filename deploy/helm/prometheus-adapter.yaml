# Values for prometheus-adapter's own chart. They publish the metric that gemmd's autoscaler reads: each pod's mean
# queue time, or 0 if it is idle. It is in milliseconds because the adapter keeps only three decimal places.
rules:
  custom:
    - seriesQuery: gemmd_stage_seconds_count{stage="queue",namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name: {matches: ^.*$, as: gemmd_queue_milliseconds}
      metricsQuery: >-
        1000 * sum by (<<.GroupBy>>) (rate(gemmd_stage_seconds_sum{stage="queue",<<.LabelMatchers>>}[2m]))
        / clamp_min(sum by (<<.GroupBy>>) (rate(gemmd_stage_seconds_count{stage="queue",<<.LabelMatchers>>}[2m])), 1e-9)
