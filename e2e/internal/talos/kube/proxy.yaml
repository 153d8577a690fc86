# kube-proxy's pods have the configured image, in which the lab has no program but one that waits.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, namespace: kube-system, labels: {tier: node, k8s-app: kube-proxy}}
spec:
  selector: {matchLabels: {tier: node, k8s-app: kube-proxy}}
  template:
    metadata: {labels: {tier: node, k8s-app: kube-proxy}}
    spec:
      hostNetwork: true
      priorityClassName: system-cluster-critical
      tolerations: [{effect: NoSchedule, operator: Exists}, {effect: NoExecute, operator: Exists}]
      containers: [{name: kube-proxy, image: "IMAGE"}]
