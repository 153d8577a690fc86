# The addons that Furrow installs, each after those that it depends on.
#
# This file and those that it names are Go templates over the cluster's shape; see
# coordinator/internal/addons/shape.go for the fields.

- name: kube-vip
  enabled: {{ .VIP.IsValid }}
  namespace: kube-system
  manifest: kube-vip.yaml
  ready:
    workloads: [kube-vip]

- name: cilium
  enabled: {{ .Cilium }}
  namespace: kube-system
  chart: {repository: "https://helm.cilium.io/", name: cilium, version: 1.19.4}
  values: cilium-values.yaml
  ready:
    schedulableNode: true

- name: cert-manager
  enabled: true
  namespace: cert-manager
  podSecurity: restricted
  dependsOn: [cilium]
  chart: {repository: "https://charts.jetstack.io", name: cert-manager, version: v1.20.2}
  values: cert-manager-values.yaml
  proof:
    dryRun: cert-manager-proof.yaml

- name: longhorn
  enabled: {{ .Longhorn }}
  namespace: longhorn-system
  podSecurity: privileged
  dependsOn: [cilium]
  chart: {repository: "https://charts.longhorn.io", name: longhorn, version: 1.11.2}
  values: longhorn-values.yaml
  proof:
    storageClass: longhorn

- name: metallb
  enabled: {{ .MetalLB }}
  namespace: metallb-system
  podSecurity: privileged
  dependsOn: [cilium]
  chart: {repository: "https://metallb.github.io/metallb", name: metallb, version: 0.15.3}
  values: metallb-values.yaml
  proof:
    apply: metallb-pool.yaml

- name: traefik
  enabled: {{ .MetalLB }}
  namespace: traefik
  podSecurity: restricted
  dependsOn: [metallb]
  chart: {repository: "https://traefik.github.io/charts", name: traefik, version: 40.2.0}
  values: traefik-values.yaml
  ready:
    loadBalancer: traefik
  proof:
    dialService: traefik
