{{- if .Values.monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "gemmd.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "gemmd.selector" . | nindent 6 }}
  endpoints:
    - port: metrics  # Only the headless Service has it, so each pod is scraped once.
      interval: {{ .Values.monitoring.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "gemmd.job" . }}}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "gemmd.monitoringMetadata" . | nindent 2 }}
spec:
  {{- $job := include "gemmd.job" . | printf "job=%q" }}
  {{- .Files.Get "monitoring/alerts.yaml" | replace `job="gemmd"` $job | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gemmd.monitoringMetadata" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  gemmd.json: |
    {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
