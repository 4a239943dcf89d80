{{/* Short enough for a Service's name with "-headless" after it. */}}
{{- define "gemmd.name" -}}
{{ contains "gemmd" .Release.Name | ternary .Release.Name (print .Release.Name "-gemmd") | trunc 54 | trimSuffix "-" }}
{{- end }}

{{/* Prometheus's job label, which keeps one release's alerts apart from another's. */}}
{{- define "gemmd.job" -}}
{{ .Release.Namespace }}/{{ include "gemmd.name" . }}
{{- end }}

{{- define "gemmd.selector" -}}
app.kubernetes.io/name: gemmd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gemmd.labels" -}}
{{ include "gemmd.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* It ends among the labels, so that more can follow. */}}
{{- define "gemmd.metadata" -}}
name: {{ include "gemmd.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "gemmd.labels" . | nindent 2 }}
{{- end }}

{{- define "gemmd.monitoringMetadata" -}}
{{ include "gemmd.metadata" . }}
  {{- with .Values.monitoring.labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
