{{- with .Values.config }}
{{- if .enabled }}
apiVersion: butler.butlerlabs.dev/v1alpha1
kind: ButlerConfig
metadata: {name: butler}
spec:
  multiTenancy: {mode: {{ .multiTenancy.mode }}}
  defaultNamespace: {{ .defaultNamespace }}
  {{- with .defaultProviderConfigRef }}
  defaultProviderConfigRef:
    name: {{ . }}
  {{- end }}
  {{- range $key, $value := pick . "defaultTeamLimits" "defaultAddonVersions" "defaultTimeServers" "gitProvider" "observability" }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
{{- end }}
{{- if .bootstrapAdmin.enabled }}
---
apiVersion: butler.butlerlabs.dev/v1alpha1
kind: User
metadata: {name: {{ .bootstrapAdmin.username }}}
spec: {email: {{ .bootstrapAdmin.email }}, isPlatformAdmin: true}
{{- end }}
{{- end }}
{{- if .Values.platform.enabled }}
---
apiVersion: butler.butlerlabs.dev/v1alpha1
kind: AddonDefinition
metadata: {name: cilium}
spec:
  displayName: Cilium
  description: The tenants' pod network
  category: cni
  platform: true
  chart: {repository: "https://helm.cilium.io", name: cilium, defaultVersion: 1.19.4}
{{- end }}
