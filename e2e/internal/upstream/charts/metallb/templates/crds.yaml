{{- if .Values.crds.enabled }}
{{- range $_, $definition := .Files.Glob "definitions/*.yaml" }}
---
{{ toString $definition }}
{{- end }}
{{- end }}
