{{- range $_, $text := .Files.Glob "definitions/*.yaml" }}
{{- $definition := toString $text | fromYaml }}
{{- if $.Values.keep }}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- end }}
---
{{ toJson $definition }}
{{- end }}
