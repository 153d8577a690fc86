replicaCount: 1
image: {repository: ghcr.io/butlerdotdev/steward, tag: ""}
serviceAccount: {name: steward-controller-manager}
podSecurityContext: {runAsNonRoot: true}
securityContext: {allowPrivilegeEscalation: false}
defaultDatastoreName: default
steward-etcd:
  deploy: true
  fullnameOverride: steward-etcd
  replicas: 3
  image: {repository: quay.io/coreos/etcd, tag: ""}
  persistentVolumeClaim: {size: 8Gi, storageClassName: ""}
  datastore: {enabled: true, name: default}
  selfSignedCertificates: {enabled: true}
  certManager: {enabled: false, issuerRef: {}}
  jobs:
    cfssl: {image: cfssl/cfssl, tag: ""}
    kubectl: {image: bitnami/kubectl, tag: latest}
    etcd: {image: quay.io/coreos/etcd, tag: v3.5.6}
