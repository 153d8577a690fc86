installCRDs: false
crds: {enabled: false, keep: true}
imageRegistry: quay.io
imageNamespace: jetstack
replicaCount: 1
image: {repository: ""}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
webhook:
  replicaCount: 1
  timeoutSeconds: 30
  securePort: 10250
  hostNetwork: false
  image: {repository: ""}
  readinessProbe: {initialDelaySeconds: 5, periodSeconds: 5}
cainjector:
  enabled: true
  replicaCount: 1
  image: {repository: ""}
startupapicheck:
  enabled: true
  timeout: 1m
  backoffLimit: 4
  image: {repository: ""}
