ipam:
  mode: kubernetes

# Cilium stands in for kube-proxy, so it reaches the API through Talos's KubePrism, not a Service.
kubeProxyReplacement: true
k8sServiceHost: localhost
k8sServicePort: 7445

# Talos mounts the cgroup file system itself, and lets no pod load kernel modules (SYS_MODULE).
cgroup:
  autoMount:
    enabled: false
  hostRoot: /sys/fs/cgroup
securityContext:
  capabilities:
    ciliumAgent: [CHOWN, KILL, NET_ADMIN, NET_RAW, IPC_LOCK, SYS_ADMIN, SYS_RESOURCE, DAC_OVERRIDE, FOWNER, SETGID, SETUID]
    cleanCiliumState: [NET_ADMIN, SYS_ADMIN, SYS_RESOURCE]

# Most values end up in a ConfigMap that pods read only as they start. With these, a change restarts them.
rollOutCiliumPods: true
envoy:
  rollOutPods: true
operator:
  rollOutPods: true
  # Two operators cannot share a node.
  replicas: {{ min 2 .Nodes }}
{{- if .CiliumGateway }}

gatewayAPI:
  enabled: true
{{- end }}
