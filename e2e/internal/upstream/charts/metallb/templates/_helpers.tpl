{{/* ROOT COMPONENT */}}
{{- define "metallb.labels" -}}
{app.kubernetes.io/name: metallb, app.kubernetes.io/instance: {{ (first .).Release.Name }}, app.kubernetes.io/component: {{ last . }}}
{{- end }}

{{/* ROOT COMPONENT VALUES: a workload, up to the fields that its one container adds. */}}
{{- define "metallb.pods" -}}
{{- $root := first . }}{{ $component := index . 1 }}{{ $values := last . -}}
{{- $name := print (include "lab.fullname" $root) "-" $component -}}
metadata:
  name: {{ $name }}
  namespace: {{ $root.Release.Namespace }}
  labels: &labels {{ include "metallb.labels" (list $root $component) }}
spec:
  selector: {matchLabels: *labels}
  template:
    metadata: {labels: *labels}
    spec:
      serviceAccountName: {{ $name }}
      terminationGracePeriodSeconds: 0
      {{- include "lab.placement" $values | nindent 6 }}
      containers:
        - name: {{ $component }}
          image: {{ $values.image.repository }}:{{ $values.image.tag | default $root.Chart.AppVersion }}
          {{- with $values.readinessProbe }}
          {{- include "lab.probes" (list $root (dict "port" 7472 "path" "/metrics") .initialDelaySeconds .periodSeconds) | nindent 10 }}
          {{- end }}
{{- end }}
