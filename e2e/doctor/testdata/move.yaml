# Both ends of a clusterctl move, before it begins.
anchors:
- &machine {spec: {clusterName: mgmt, bootstrap: {dataSecretName: x}, infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackMachine, name: x}}}
- &paused {spec: {paused: true}}
- &whole {Cluster mgmt/mgmt: *paused, Machine mgmt/cp-1: *machine, Machine mgmt/cp-2: *machine}
- &want [blocker ClusterPaused mgmt/mgmt]
healthy:
  Provider capi-system/cluster-api: {providerName: cluster-api, type: CoreProvider, version: v1.13.2}
  Cluster mgmt/mgmt: {spec: {paused: false}, status: {phase: Provisioned}}
  Machine mgmt/cp-1: *machine
  Machine mgmt/cp-2: *machine
target:
  Provider capi-system/cluster-api: {providerName: cluster-api, type: CoreProvider, version: v1.13.10}
cases:
- name: the target has no inventory
  target: {Provider capi-system/cluster-api: null}
  want: [blocker ProviderInventoryMissing cluster-api]
- name: the target's provider is older
  target: {Provider capi-system/cluster-api: {version: v1.12.0}}
  want: [blocker ProviderInventoryMissing cluster-api]
  says: [the target has v1.12.0]
- name: died while creating
  change: {Cluster mgmt/mgmt: *paused}
  target: {<<: *whole, Machine mgmt/cp-2: null}
  want: *want
  says: [Go back]
- name: died while deleting
  change: {Cluster mgmt/mgmt: *paused, Machine mgmt/cp-2: null}
  target: *whole
  want: *want
  says: [Go forward]
- name: died between the two
  change: {Cluster mgmt/mgmt: *paused}
  target: *whole
  want: *want
  says: [do not decide]
- name: died before unpausing the target
  change: {Cluster mgmt/mgmt: null, Machine mgmt/cp-1: null, Machine mgmt/cp-2: null}
  target: *whole
  want: *want
  says: [would report success, Go forward]
- name: the target has taken over
  change: {Cluster mgmt/mgmt: *paused}
  target: {<<: *whole, Cluster mgmt/mgmt: {spec: {paused: false}}}
  want: [warning ClusterPaused mgmt/mgmt]
  says: [Leave it paused]
