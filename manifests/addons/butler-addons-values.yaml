config:
  defaultProviderConfigRef: harvester
{{- with .Tenancy.MultiTenancyMode }}
  multiTenancy:
    mode: {{ . }}
{{- end }}
