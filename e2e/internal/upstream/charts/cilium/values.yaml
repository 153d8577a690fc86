k8sServiceHost: ""
k8sServicePort: ""
kubeProxyReplacement: "false"
enableIPv4Masquerade: true
ipam: {mode: cluster-pool}
cni: {confPath: /etc/cni/net.d}
cgroup:
  autoMount: {enabled: true}
  hostRoot: /run/cilium/cgroupv2
image: {repository: quay.io/cilium/cilium, tag: ""}
securityContext:
  capabilities:
    ciliumAgent: [CHOWN, KILL, NET_ADMIN, NET_RAW, IPC_LOCK, SYS_MODULE, SYS_ADMIN, SYS_RESOURCE, DAC_OVERRIDE, FOWNER, SETGID, SETUID]
    cleanCiliumState: [NET_ADMIN, SYS_MODULE, SYS_ADMIN, SYS_RESOURCE]
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
operator:
  enabled: true
  replicas: 2
  image: {repository: quay.io/cilium/operator, tag: ""}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists}
    - {key: node-role.kubernetes.io/master, operator: Exists}
    - {key: node.kubernetes.io/not-ready, operator: Exists}
    - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {io.cilium/app: operator}
hubble:
  enabled: true
  relay: {enabled: false, replicas: 1}
  ui: {enabled: false, replicas: 1}
