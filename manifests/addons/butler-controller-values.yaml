replicaCount: {{ min 2 .Schedulable }}

# The budget of a lone pod would hold every drain.
podDisruptionBudget:
  enabled: {{ gt .Schedulable 1 }}
{{- with .ControllerImage }}

image: {{ json . }}
{{- end }}
