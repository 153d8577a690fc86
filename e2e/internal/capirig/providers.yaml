# What both clusters run. KubeVirt's provider comes from the Cluster API Operator, which writes no inventory record.
- {kind: Namespace, metadata: {name: providers}}
- {kind: Provider, metadata: {name: cluster-api, namespace: providers}, providerName: cluster-api, type: CoreProvider, version: v1.13.2}
- {kind: Provider, metadata: {name: infrastructure-openstack, namespace: providers}, providerName: openstack, type: InfrastructureProvider, version: v0.14.4}
- {kind: InfrastructureProvider, metadata: {name: kubevirt, namespace: providers}, spec: {version: v0.11.2}, status: {installedVersion: v0.11.2}}
- kind: Deployment
  metadata: {name: capi, namespace: providers, labels: {cluster.x-k8s.io/provider: cluster-api}}
  spec: &spec
    selector: {matchLabels: {app: provider}}
    template: {metadata: {labels: {app: provider}}, spec: {containers: [{name: manager, image: manager}]}}
  status: &available {replicas: 1, readyReplicas: 1, availableReplicas: 1}
- {kind: Deployment, metadata: {name: capk, namespace: providers, labels: {cluster.x-k8s.io/provider: infrastructure-kubevirt}}, spec: *spec, status: *available}
- {kind: Deployment, metadata: {name: capo, namespace: providers, labels: {cluster.x-k8s.io/provider: infrastructure-openstack}}, spec: *spec, status: *available}
