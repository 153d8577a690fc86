{{- $fullname := include "lab.fullname" . }}
{{ include "lab.account" (list . $fullname "cert-manager.io * read,patch" "core secrets read,create,patch") }}
---
{{ include "lab.account" (list . (print $fullname "-webhook") "core secrets get,create,update") }}
---
{{ include "lab.account" (list . (print $fullname "-cainjector") "core secrets read" "cert-manager.io certificates read" "admissionregistration.k8s.io validatingwebhookconfigurations,mutatingwebhookconfigurations read,patch" "apiextensions.k8s.io customresourcedefinitions read,patch") }}
{{- range $component, $values := dict "controller" .Values "webhook" .Values.webhook "cainjector" .Values.cainjector }}
{{- if or (ne $component "cainjector") $values.enabled }}
{{- $name := print $fullname "-" $component | trimSuffix "-controller" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: &labels {{ include "cert-manager.labels" (list $ $component) }}
spec:
  replicas: {{ $values.replicaCount }}
  selector: {matchLabels: *labels}
  template:
    metadata: {labels: *labels}
    spec:
      serviceAccountName: {{ $name }}
      hostNetwork: {{ $values.hostNetwork | default false }}
      {{- include "cert-manager.pod" (list $ $component $values) | nindent 6 }}
          {{- if eq $component "webhook" }}
          args:
            - --secure-port={{ $values.securePort }}
            - --dynamic-serving-ca-secret-name={{ $name }}-ca
            - --dynamic-serving-dns-names={{ $name }}.{{ $.Release.Namespace }}.svc
          ports: [{name: https, containerPort: {{ $values.securePort }}}]
          {{- with $values.readinessProbe }}
          {{- include "lab.probes" (list $ (dict "port" 6080 "path" "/healthz") .initialDelaySeconds .periodSeconds) | nindent 10 }}
          {{- end }}
          {{- end }}
{{- end }}
{{- end }}
