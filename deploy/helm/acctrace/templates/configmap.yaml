apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels:
    app.kubernetes.io/name: acctrace
    app.kubernetes.io/instance: {{ .Release.Name }}
data:
  daemon.toml: {{ .Values.config | quote }}
