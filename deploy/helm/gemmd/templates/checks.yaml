{{- /* Values that are each valid, but that would not work together. */ -}}
{{- with .Values }}
{{- $authenticated := or .tokens.secret .tls.clientCaSecret }}
{{- if not .image.repository }}
  {{- fail "set image.repository to where you pushed the image" }}
{{- else if and $authenticated (not .tls.secret) }}
  {{- fail "tokens.secret and tls.clientCaSecret need tls.secret" }}
{{- else if not (or $authenticated .insecure) }}
  {{- fail "set tls.secret with tokens.secret or tls.clientCaSecret, or set insecure=true to let anyone in" }}
{{- else if and .weights.path (not .weights.volume) }}
  {{- fail "weights.path needs weights.volume" }}
{{- else if and (eq .device "cpu") (not .server.storeBytes) }}
  {{- fail "device=cpu needs server.storeBytes, or each pod's store could take half of its node's memory" }}
{{- else if and .monitoring.alerts (not .monitoring.serviceMonitor) }}
  {{- fail "monitoring.alerts needs monitoring.serviceMonitor, whose job label the rules select" }}
{{- end }}
{{- end }}
