apiVersion: v1
kind: Secret
metadata:
  name: harvester-kubeconfig
  namespace: butler-system
type: Opaque
data:
  kubeconfig: {{ json .HarvesterKubeconfig }}
{{- with .NetworkPool }}
---
apiVersion: butler.butlerlabs.dev/v1alpha1
kind: NetworkPool
metadata:
  name: {{ json $.NetworkPoolName }}
  namespace: butler-system
spec: {{ json . }}
{{- end }}
---
apiVersion: butler.butlerlabs.dev/v1alpha1
kind: ProviderConfig
metadata:
  name: harvester
  namespace: butler-system
spec:
  provider: harvester
  credentialsRef: {name: harvester-kubeconfig, namespace: butler-system, key: kubeconfig}
  harvester:
    namespace: {{ json .Harvester.Namespace }}
    networkName: {{ json .Harvester.NetworkName }}
{{- with or .Image .Harvester.ImageName }}
    imageName: {{ json . }}
{{- end }}
{{- if ne (json .Tenancy.ProviderNetwork) "{}" }}
  network: {{ json .Tenancy.ProviderNetwork }}
{{- end }}
---
# Only these fields are Furrow's. With none it gives up those that an earlier file had set.
apiVersion: butler.butlerlabs.dev/v1alpha1
kind: ButlerConfig
metadata:
  name: butler
{{- if ne (json .Tenancy.ControlPlaneExposure) "{}" }}
spec:
  controlPlaneExposure: {{ json .Tenancy.ControlPlaneExposure }}
{{- end }}
