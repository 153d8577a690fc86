{{/* ROOT COMPONENT */}}
{{- define "cert-manager.labels" -}}
{{- $name := eq (last .) "controller" | ternary "cert-manager" (last .) -}}
{app.kubernetes.io/name: {{ $name }}, app.kubernetes.io/instance: {{ (first .).Release.Name }}, app.kubernetes.io/component: {{ last . }}}
{{- end }}

{{/* ROOT COMPONENT VALUES: a pod's spec, up to the fields that its one container adds. It meets the restricted standard. */}}
{{- define "cert-manager.pod" -}}
{{- $root := first . }}{{ $component := index . 1 }}{{ $values := last . -}}
{{- $repository := print $root.Values.imageRegistry "/" $root.Values.imageNamespace "/cert-manager-" $component -}}
{{ include "lab.placement" $values }}
securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
containers:
  - name: cert-manager-{{ $component }}
    image: {{ $values.image.repository | default $repository }}:{{ $values.image.tag | default $root.Chart.AppVersion }}
    securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}
