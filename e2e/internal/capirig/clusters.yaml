# Two running clusters in namespace NS: kv on KubeVirt, and os on OpenStack from a ClusterClass.
- {kind: Namespace, metadata: {name: NS, labels: {team: a}}}
- {kind: Secret, metadata: {name: harvester, namespace: NS, labels: {clusterctl.cluster.x-k8s.io/move: ""}}, stringData: {kubeconfig: hush-harvester}}
- {kind: Secret, metadata: {name: unrelated, namespace: NS}, stringData: {key: hush-unrelated}}
- kind: Cluster
  metadata: {name: kv, namespace: NS, finalizers: [cluster.cluster.x-k8s.io]}
  spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: KubevirtCluster, name: kv}}
  status: &running
    initialization: {infrastructureProvisioned: true, controlPlaneInitialized: true}
    conditions: [{type: ControlPlaneInitialized, status: "True", reason: Initialized, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]
- {kind: Secret, metadata: {name: kv-ca, namespace: NS}, stringData: {tls.key: hush-ca}}
- kind: KubevirtCluster
  metadata: {name: kv, namespace: NS, finalizers: [kubevirtcluster.infrastructure.cluster.x-k8s.io], ownerReferences: [{kind: Cluster, name: kv, controller: true}]}
  spec: {infraClusterSecretRef: {name: harvester}}
- kind: MachineSet
  metadata: {name: kv, namespace: NS, annotations: {cluster.x-k8s.io/paused: by-hand}, ownerReferences: [{kind: Cluster, name: kv}]}
  spec:
    clusterName: kv
    selector: {matchLabels: {pool: a}}
    template:
      spec: &machine
        clusterName: kv
        bootstrap: {dataSecretName: kv-0}
        infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: KubevirtMachine, name: kv-0}
- kind: Machine
  metadata: {name: kv-0, namespace: NS, labels: {pool: a}, finalizers: [machine.cluster.x-k8s.io], ownerReferences: [{kind: MachineSet, name: kv, controller: true}]}
  spec: *machine
  status: {nodeRef: {name: kv-0}}
- {kind: Secret, metadata: {name: kv-0, namespace: NS, ownerReferences: [{kind: Machine, name: kv-0}]}, stringData: {value: hush-bootstrap}}
- kind: KubevirtMachine
  metadata: {name: kv-0, namespace: NS, finalizers: [kubevirtmachine.infrastructure.cluster.x-k8s.io], ownerReferences: [{kind: Machine, name: kv-0, controller: true}]}
  spec: {providerID: "kubevirt://kv-0", infraClusterSecretRef: {name: harvester}}

- {kind: Secret, metadata: {name: clouds, namespace: NS, labels: {clusterctl.cluster.x-k8s.io/move: ""}}, stringData: {clouds.yaml: hush-clouds}}
- kind: ClusterClass
  metadata: {name: openstack, namespace: NS}
  spec:
    infrastructure: {templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: OpenStackClusterTemplate, name: openstack}}
    controlPlane: {templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1alpha3, kind: TalosControlPlaneTemplate, name: openstack}}
- {kind: TalosControlPlaneTemplate, metadata: {name: openstack, namespace: NS, ownerReferences: [{kind: ClusterClass, name: openstack}]}, spec: {template: {spec: {}}}}
- {kind: OpenStackClusterTemplate, metadata: {name: openstack, namespace: NS, ownerReferences: [{kind: ClusterClass, name: openstack}]}, spec: {template: {spec: {}}}}
- kind: Cluster
  metadata: {name: os, namespace: NS, finalizers: [cluster.cluster.x-k8s.io]}
  spec: {topology: {classRef: {name: openstack}, version: v1.34.3}}
  status: *running
- kind: OpenStackCluster
  metadata: {name: os, namespace: NS, finalizers: [openstackcluster.infrastructure.cluster.x-k8s.io], ownerReferences: [{kind: Cluster, name: os, controller: true}]}
  spec: {identityRef: {name: clouds, cloudName: openstack}}
- kind: Machine
  metadata: {name: os-0, namespace: NS, finalizers: [machine.cluster.x-k8s.io], ownerReferences: [{kind: Cluster, name: os}]}
  spec: {clusterName: os, bootstrap: {dataSecretName: os-0}, infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackMachine, name: os-0}}
  status: {nodeRef: {name: os-0}}
- kind: OpenStackMachine
  metadata: {name: os-0, namespace: NS, finalizers: [openstackmachine.infrastructure.cluster.x-k8s.io], ownerReferences: [{kind: Machine, name: os-0, controller: true}]}
  spec: {providerID: "openstack:///0", flavor: small}
