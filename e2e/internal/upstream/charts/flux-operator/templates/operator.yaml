{{- $name := include "lab.fullname" . }}
{{ include "lab.account" (list . $name "* * *") }}
---
{{ include "lab.deployment" (list . $name (dict "app.kubernetes.io/name" "flux-operator" "app.kubernetes.io/instance" .Release.Name) .Values) }}
          {{- include "lab.probes" (list . (dict "port" 8081 "path" "/readyz") 5 10) | nindent 10 }}
{{- if .Values.installCRDs }}
{{ include "lab.definitions" . }}
{{- end }}
