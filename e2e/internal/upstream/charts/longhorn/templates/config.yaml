{{- range list "Node" "Volume" }}
{{ include "lab.crd" (list "longhorn.io" "v1beta2" . (print (lower .) "s") "Namespaced") }}
---
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: longhorn-default-setting, namespace: {{ .Release.Namespace }}}
data:
  default-setting.yaml: |
    {{- range $name, $value := .Values.defaultSettings }}
    {{- if not (kindIs "invalid" $value) }}
    {{ kebabcase $name }}: {{ toJson $value }}
    {{- end }}
    {{- end }}
{{- with .Values.persistence }}
{{- if .createStorageClass }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: longhorn-storageclass, namespace: {{ $.Release.Namespace }}}
data:
  storageclass.yaml: |
    apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata:
      name: longhorn
      annotations: {storageclass.kubernetes.io/is-default-class: {{ quote .defaultClass }}}
    provisioner: driver.longhorn.io
    allowVolumeExpansion: true
    reclaimPolicy: {{ .reclaimPolicy }}
    volumeBindingMode: {{ .volumeBindingMode }}
    parameters:
      numberOfReplicas: {{ quote .defaultClassReplicaCount }}
      dataLocality: {{ quote .defaultDataLocality }}
      fsType: {{ quote .defaultFsType }}
{{- end }}
{{- end }}
