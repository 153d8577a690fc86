{{- $operator := .Values.operator }}
{{- if $operator.enabled }}
{{ include "lab.account" (list . "cilium-operator" "core namespaces read") }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cilium-operator
  namespace: {{ .Release.Namespace }}
  labels: &labels {io.cilium/app: operator, name: cilium-operator, app.kubernetes.io/name: cilium-operator, app.kubernetes.io/part-of: cilium}
spec:
  replicas: {{ $operator.replicas }}
  selector:
    matchLabels: {io.cilium/app: operator, name: cilium-operator}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 25%, maxUnavailable: {{ eq (int $operator.replicas) 1 | ternary "100%" "50%" }}}
  template:
    metadata: {labels: *labels}
    spec:
      hostNetwork: true
      priorityClassName: system-cluster-critical
      serviceAccountName: cilium-operator
      {{- include "lab.placement" $operator | nindent 6 }}
      containers:
        - name: cilium-operator
          image: {{ $operator.image.repository }}-generic:{{ $operator.image.tag | default (include "cilium.tag" .) }}
          terminationMessagePolicy: FallbackToLogsOnError
          env: {{- include "cilium.env" . | nindent 12 }}
          {{- include "lab.probes" (list . (dict "host" "127.0.0.1" "port" 9234 "path" "/healthz") 0 5) | nindent 10 }}
{{- end }}
