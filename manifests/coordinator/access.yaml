apiVersion: v1
kind: Namespace
metadata:
  name: furrow-system
  labels:
    # The coordinator uses the host's network, and a directory on the host for images.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/warn: privileged
    pod-security.kubernetes.io/audit: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: furrow
  namespace: furrow-system
---
# The coordinator installs charts, and holds the cluster's CA: a narrower role would not limit it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: furrow
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: furrow, namespace: furrow-system}
---
apiVersion: v1
kind: Service
metadata:
  name: furrow
  namespace: furrow-system
  labels: {app.kubernetes.io/name: furrow}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: furrow}
  ports:
    - {name: metrics, port: 9471, targetPort: metrics}
