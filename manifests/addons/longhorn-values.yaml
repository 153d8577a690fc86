defaultSettings:
  # A node gets its disks only once Furrow has seen them mounted and labelled it.
  createDefaultDiskLabeledNodes: true
  defaultDataPath: {{ .DataPath }}
  defaultReplicaCount: {{ min 3 .StorageNodes }}
{{- with .Taints }}
  # Tainted workers may hold disks too.
  taintToleration: {{ json . }}
{{- end }}
{{- if .DataDisks }}
  # The default keeps 30% free for the system, which a data disk does not hold.
  storageReservedPercentageForDefaultDisk: 5
{{- end }}

# The StorageClass has a replica count of its own, and ignores the setting above.
persistence:
  defaultClassReplicaCount: {{ min 3 .StorageNodes }}

csi:
  attacherReplicaCount: {{ min 3 .Schedulable }}
  provisionerReplicaCount: {{ min 3 .Schedulable }}
  resizerReplicaCount: {{ min 3 .Schedulable }}
  snapshotterReplicaCount: {{ min 3 .Schedulable }}

longhornUI:
  replicas: 1
{{- with .Tolerations }}

global:
  tolerations: {{ json . }}
{{- end }}
