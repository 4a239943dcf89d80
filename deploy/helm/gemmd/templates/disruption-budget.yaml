{{- if .Values.disruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "gemmd.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow  # A pod on a broken GPU must not hold up its node's repair.
  selector:
    matchLabels:
      {{- include "gemmd.selector" . | nindent 6 }}
{{- end }}
