# The addons that Furrow installs, each after those that it depends on.
#
# This file and those that it names are Go templates over the cluster's shape; see
# coordinator/internal/addons/shape.go for the fields.

- name: kube-vip
  enabled: {{ .KubeVIP }}
  namespace: kube-system
  manifest: {template: kube-vip.yaml, version: v1.1.2}
  ready:
    workloads: [kube-vip]

# The experimental channel, for the TLSRoutes of Steward. It is the release that Cilium implements.
- name: gateway-api
  enabled: {{ .Platform }}
  namespace: kube-system
  manifest:
    url: https://github.com/kubernetes-sigs/gateway-api/releases/download/VERSION/experimental-install.yaml
    version: v1.4.1
  ready: {live: true}
  proof:
    serves: [gateway.networking.k8s.io/v1/gateways, gateway.networking.k8s.io/v1/httproutes, gateway.networking.k8s.io/v1alpha2/tlsroutes]

- name: cilium
  enabled: {{ .Cilium }}
  namespace: kube-system
{{- if .CiliumGateway }}
  # Its operator looks for the CRDs only as it starts.
  dependsOn: [gateway-api]
{{- end }}
  chart: {repository: "https://helm.cilium.io/", name: cilium, version: 1.19.4}
  stepwise: true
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
  stepwise: true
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

- name: steward
  enabled: {{ .Platform }}
  namespace: steward-system
  podSecurity: baseline
  dependsOn: [gateway-api, cert-manager, longhorn]
  chart: {repository: "oci://ghcr.io/butlerdotdev/charts", name: steward, version: 0.4.0}
  values: steward-values.yaml
  ready: {live: true}
{{ $capi := or .Addons.CAPIVersion "v1.13.2" }}
- name: cluster-api
  enabled: {{ .CAPI }}
  namespace: capi-system
  podSecurity: baseline
  dependsOn: [cert-manager]
  manifest:
    url: https://github.com/kubernetes-sigs/cluster-api/releases/download/VERSION/core-components.yaml
    version: {{ $capi }}
  provider: {name: cluster-api, label: cluster-api, type: CoreProvider}
  ready: {live: true}

# The providers' controllers do not start without the core's CRDs.
- name: capi-kubeadm-bootstrap
  enabled: {{ .CAPI }}
  namespace: capi-kubeadm-bootstrap-system
  podSecurity: baseline
  dependsOn: [cluster-api]
  manifest:
    url: https://github.com/kubernetes-sigs/cluster-api/releases/download/VERSION/bootstrap-components.yaml
    version: {{ $capi }}
  provider: {name: kubeadm, label: bootstrap-kubeadm, type: BootstrapProvider}
  ready: {live: true}

- name: capi-kubeadm-control-plane
  enabled: {{ .CAPI }}
  namespace: capi-kubeadm-control-plane-system
  podSecurity: baseline
  dependsOn: [cluster-api]
  manifest:
    url: https://github.com/kubernetes-sigs/cluster-api/releases/download/VERSION/control-plane-components.yaml
    version: {{ $capi }}
  provider: {name: kubeadm, label: control-plane-kubeadm, type: ControlPlaneProvider}
  ready: {live: true}

- name: capi-kubevirt
  enabled: {{ .CAPI }}
  namespace: capk-system
  podSecurity: baseline
  dependsOn: [cluster-api]
  manifest:
    url: https://github.com/kubernetes-sigs/cluster-api-provider-kubevirt/releases/download/VERSION/infrastructure-components.yaml
    version: v0.11.2
  provider: {name: kubevirt, label: infrastructure-kubevirt, type: InfrastructureProvider}
  ready: {live: true}

- name: capi-steward
  enabled: {{ .CAPI }}
  namespace: steward-system
  podSecurity: baseline
  dependsOn: [cluster-api, steward]
  manifest:
    url: https://github.com/butlerdotdev/cluster-api-control-plane-provider-steward/releases/download/VERSION/control-plane-components.yaml
    version: v0.3.0
  provider: {name: steward, label: control-plane-steward, type: ControlPlaneProvider}
  ready: {live: true}

- name: butler-crds
  enabled: {{ .Platform }}
  namespace: butler-system
  podSecurity: baseline
  chart: {repository: "oci://ghcr.io/butlerdotdev/charts", name: butler-crds, version: 0.22.0}
  ready: {live: true}
  proof:
    serves:
      - butler.butlerlabs.dev/v1alpha1/addondefinitions
      - butler.butlerlabs.dev/v1alpha1/butlerconfigs
      - butler.butlerlabs.dev/v1alpha1/networkpools
      - butler.butlerlabs.dev/v1alpha1/providerconfigs
      - butler.butlerlabs.dev/v1alpha1/users

- name: butler-addons
  enabled: {{ .Platform }}
  namespace: butler-system
  dependsOn: [butler-crds]
  chart: {repository: "oci://ghcr.io/butlerdotdev/charts", name: butler-addons, version: 0.8.4}
  values: butler-addons-values.yaml
  ready: {live: true}

# It adds to the ButlerConfig that butler-addons makes.
- name: butler-provider
  enabled: {{ .Platform }}
  namespace: butler-system
  otherNamespaces: [butler-tenants]
  dependsOn: [butler-addons]
  manifest: {template: butler-provider.yaml}
  ready: {live: true}

# It watches the kinds of Cluster API and Steward.
- name: butler-controller
  enabled: {{ and .CAPI .Addons.ButlerController.Wanted }}
  namespace: butler-system
  dependsOn: [butler-addons, capi-kubeadm-bootstrap, capi-kubevirt, capi-steward]
  chart: {repository: "oci://ghcr.io/butlerdotdev/charts", name: butler-controller, version: 0.28.1}
  values: butler-controller-values.yaml
  ready: {live: true}

- name: butler-console
  enabled: {{ and .Platform .Addons.Console.Wanted }}
  namespace: butler-system
  otherNamespaces: [steward-system]
  dependsOn: [cilium, butler-addons]
  chart: {repository: "oci://ghcr.io/butlerdotdev/charts", name: butler-console, version: "{{ or .Addons.Console.ChartVersion "0.14.2" }}"}
  values: butler-console-values.yaml
  randomSecret: {name: butler-console-session, key: jwt-secret}
  ready: {live: true}

- name: flux-operator
  enabled: {{ .Flux }}
  namespace: flux-system
  podSecurity: baseline
  dependsOn: [cilium]
  chart: {repository: "oci://ghcr.io/controlplaneio-fluxcd/charts", name: flux-operator, version: 0.49.0}
  ready: {live: true}

# Its values are the FluxInstance's spec. With a repository it also follows every addon that does not
# depend on it, so that Flux adopts no release while Furrow writes to it.
- name: flux
  enabled: {{ .Flux }}
  namespace: flux-system
  dependsOn: [flux-operator]
  manifest: {template: flux.yaml, version: 2.x}
  values: flux-values.yaml
  ready: {live: true}
  proof:
    flux: true
