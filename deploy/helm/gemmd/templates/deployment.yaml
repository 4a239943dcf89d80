{{- $server := .Values.server }}
{{- $secrets := dict "tls" .Values.tls.secret "client-ca" .Values.tls.clientCaSecret "tokens" .Values.tokens.secret }}
{{- $volumes := dict }}
{{- range $name, $secret := $secrets }}
  {{- if $secret }}{{ $_ := set $volumes $name (dict "secret" (dict "secretName" $secret)) }}{{ end }}
{{- end }}
{{- with .Values.weights.volume }}{{ $_ := set $volumes "weights" . }}{{ end }}
{{- $gpu := eq .Values.device "cuda" | ternary (dict "limits" (dict .Values.gpuResource 1)) dict -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gemmd.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate:
      {{- toYaml .Values.rollingUpdate | nindent 6 }}
  selector:
    matchLabels:
      {{- include "gemmd.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "gemmd.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $server.drainDelaySeconds $server.drainSeconds 5 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gemmd
          image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [gemmd]
          args:
            - --listen=0.0.0.0:50051
            - --metrics-listen=0.0.0.0:9464
            - --device={{ .Values.device }}
            - --log-format={{ $server.logFormat }}
            - --drain-delay-seconds={{ $server.drainDelaySeconds }}
            - --drain-seconds={{ $server.drainSeconds }}
            - --connection-age-seconds={{ $server.connectionAgeSeconds }}
            {{- with $server.queueBytes }}
            - --queue-bytes={{ . }}
            {{- end }}
            {{- with $server.storeBytes }}
            - --store-bytes={{ . }}
            {{- end }}
            {{- if .Values.tls.secret }}
            - --tls-cert=/mnt/tls/tls.crt
            - --tls-key=/mnt/tls/tls.key
            {{- end }}
            {{- if .Values.tls.clientCaSecret }}
            - --tls-client-ca=/mnt/client-ca/ca.crt
            {{- end }}
            {{- if .Values.tokens.secret }}
            - --tokens=/mnt/tokens/tokens
            {{- end }}
            {{- if .Values.insecure }}
            - --insecure
            {{- end }}
            {{- if .Values.weights.volume }}
            - {{ print "--weights=/mnt/weights/" .Values.weights.path | quote }}
            {{- end }}
            {{- range $server.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          # /livez answers while weights load, so no probe limits how long they may take.
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            {{- merge $gpu .Values.resources | toYaml | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          {{- if $volumes }}
          # Whole volumes, because a Secret that is mounted by subPath is never updated.
          volumeMounts:
            {{- range $name, $_ := $volumes }}
            - {name: {{ $name }}, mountPath: /mnt/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $name, $source := $volumes }}
        - name: {{ $name }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "gemmd.selector" . | nindent 14 }}
      {{- range $key, $value := pick .Values "runtimeClassName" "priorityClassName" "nodeSelector" "affinity" "tolerations" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
