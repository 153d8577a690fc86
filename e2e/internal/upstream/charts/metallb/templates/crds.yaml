{{- if .Values.crds.enabled }}
{{ include "lab.definitions" . }}
{{- end }}
