{{/* ROOT APP VALUES: the selector and pod template, up to the fields that the one container adds. */}}
{{- define "longhorn.pods" -}}
{{- $root := first . }}{{ $app := index . 1 }}{{ $values := last . }}{{ $global := $root.Values.global -}}
{{- $image := $root.Values.image.longhorn.manager -}}
metadata:
  name: {{ $app }}
  namespace: {{ $root.Release.Namespace }}
  labels: &labels {app: {{ $app }}, app.kubernetes.io/name: longhorn, app.kubernetes.io/instance: {{ $root.Release.Name }}}
spec:
  selector:
    matchLabels: {app: {{ $app }}}
  template:
    metadata: {labels: *labels}
    spec:
      serviceAccountName: longhorn-service-account
      nodeSelector: {{ $values.nodeSelector | default $global.nodeSelector | toJson }}
      tolerations: {{ $values.tolerations | default $global.tolerations | toJson }}
      containers:
        - name: {{ $app }}
          image: {{ $global.imageRegistry | default "docker.io" }}/{{ $image.repository }}:{{ $image.tag | default $root.Chart.AppVersion }}
{{- end }}

{{/* Every node sees the lab's directory, which stands in for the replicas. */}}
{{- define "longhorn.data" -}}
{name: data, hostPath: {path: /system/lab/run/longhorn, type: DirectoryOrCreate}}
{{- end }}
