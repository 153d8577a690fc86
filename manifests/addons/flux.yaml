{{- if .GitFiles -}}
apiVersion: v1
kind: Secret
metadata:
  name: flux-system
  namespace: flux-system
type: Opaque
data: {{ json .GitSecret }}
---
{{ end -}}
apiVersion: fluxcd.controlplane.io/v1
kind: FluxInstance
metadata:
  name: flux
  namespace: flux-system
spec: {{ json .Values }}
