# One address. Each connection stays with the replica that it first reached.
apiVersion: v1
kind: Service
metadata:
  {{- include "gemmd.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "gemmd.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
# An address for each ready replica, for Prometheus and for clients that balance their own requests.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "gemmd.name" . }}-headless
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gemmd.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "gemmd.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: metrics, port: 9464, targetPort: metrics}
