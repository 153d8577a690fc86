{{- $hubble := .Values.hubble }}
{{- if and $hubble.ui.enabled (not $hubble.relay.enabled) }}
{{- fail "Hubble UI requires .Values.hubble.relay.enabled=true" }}
{{- end }}
{{- range $name, $tag := dict "relay" (include "cilium.tag" .) "ui" "v0.13.3" }}
{{- $values := index $hubble $name }}
{{- if and $hubble.enabled $values.enabled }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hubble-{{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: &labels {k8s-app: hubble-{{ $name }}, app.kubernetes.io/name: hubble-{{ $name }}, app.kubernetes.io/part-of: cilium}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels: {k8s-app: hubble-{{ $name }}}
  template:
    metadata: {labels: *labels}
    spec:
      {{- include "lab.placement" $values | nindent 6 }}
      containers:
        - name: hubble-{{ $name }}
          image: quay.io/cilium/hubble-{{ $name }}:{{ $tag }}
{{- end }}
{{- end }}
