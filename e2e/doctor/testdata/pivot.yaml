# A self-managing cluster after its pivot, with the Cluster API Operator and Flux.
anchors:
- &container {containers: [{name: manager, image: registry.example/capi-openstack-controller:v0.11.0}]}
- &deployment
  spec: {replicas: 1, selector: {matchLabels: {app: main}}, template: {metadata: {labels: {app: main}}, spec: *container}}
  status: {replicas: 1, readyReplicas: 1}
- &yes {type: Ready, status: "True", reason: Succeeded, message: "", lastTransitionTime: AGO_1h}
- &ready {status: {conditions: [*yes]}}
- &crashing
  Deployment capo-system/capo-controller-manager: {status: {readyReplicas: 0}}
  Pod capo-system/capo-1:
    status:
      conditions: [{type: Ready, status: "False"}]
      containerStatuses: [{name: manager, restartCount: 7, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1, reason: Error}}}]
- &dependency [blocker ProviderDependencyMissing capo-system/capo-controller-manager]
healthy:
  CoreProvider capi-system/cluster-api: {spec: {version: v1.13.2}, status: {installedVersion: v1.13.2}}
  InfrastructureProvider capo-system/openstack: {spec: {version: v0.11.0}, status: {installedVersion: v0.11.0, conditions: [{<<: *yes, type: ProviderInstalled}]}}
  Provider capi-system/cluster-api: {providerName: cluster-api, type: CoreProvider, version: v1.13.2}
  Provider capo-system/infrastructure-openstack: {providerName: openstack, type: InfrastructureProvider, version: v0.11.0}
  Deployment capo-system/capo-controller-manager: {<<: *deployment, metadata: {labels: {cluster.x-k8s.io/provider: infrastructure-openstack}}}
  Pod capo-system/capo-1:
    metadata: {labels: {app: main, cluster.x-k8s.io/provider: infrastructure-openstack}}
    spec: *container
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  Cluster mgmt/mgmt: {spec: {paused: false}, status: {phase: Provisioned}}
  ClusterClass mgmt/openstack-default:
    spec:
      controlPlane: {templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: cp}}
      infrastructure: {templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: OpenStackClusterTemplate, name: infra}}
  Deployment flux-system/kustomize-controller: {<<: *deployment, metadata: {labels: {app.kubernetes.io/part-of: flux}}}
  GitRepository flux-system/flux-system: *ready
  Kustomization flux-system/orc: {<<: *ready, spec: {sourceRef: {kind: GitRepository, name: flux-system}}}
  Kustomization flux-system/providers: {<<: *ready, spec: {dependsOn: [{name: orc}]}}
  HelmRelease kube-system/cilium: {<<: *ready, spec: {interval: 10m, chartRef: {kind: OCIRepository, name: cilium}}}
cases:
- name: the operator writes no inventory
  change: {Provider capo-system/infrastructure-openstack: null}
  want: [warning ProviderInventoryMissing infrastructure-openstack]
  fix:
  - write: POST Provider capo-system/infrastructure-openstack
    leaves: '"providerName":"openstack","type":"InfrastructureProvider","version":"v0.11.0"'
- name: a provider applied by hand
  change: {Provider capo-system/infrastructure-openstack: null, InfrastructureProvider capo-system/openstack: null}
  want: [warning ProviderInventoryMissing infrastructure-openstack]
  refused: version is not recorded
- name: the operator cannot install
  change: {InfrastructureProvider capo-system/openstack: {status: {conditions: [{<<: *yes, type: ProviderInstalled, status: "False", reason: ComponentsFetchError}]}}}
  want: [blocker ProviderNotInstalled infrastructure-openstack]
- name: a provider crashes
  change: *crashing
  kubelet: {/api/v1/namespaces/capo-system/pods/capo-1/log: "starting\nunable to read clouds.yaml\n"}
  want: [blocker ProviderCrashLooping capo-system/capo-controller-manager]
  says: [unable to read clouds.yaml, after 7 restarts]
- name: its log names a missing API
  change: *crashing
  kubelet:
    /api/v1/namespaces/capo-system/pods/capo-1/log: '"if kind is a CRD, it should be installed before calling Start" err="no matches for kind \"IPAddress\" in version \"ipam.cluster.x-k8s.io/v1beta1\""'
  want: *dependency
  says: [ipam.cluster.x-k8s.io]
- name: ORC is missing, known from the version alone
  change:
    <<: *crashing
    Deployment capo-system/capo-controller-manager:
      spec: {template: {spec: {containers: [{name: manager, image: "registry.example:5000/capi-openstack-controller:v0.14.4"}]}}}
      status: {readyReplicas: 0}
  want: *dependency
  says: [Install ORC]
- name: paused, with no sign of why
  change: {Cluster mgmt/mgmt: {spec: {paused: true}}}
  want: [warning ClusterPaused mgmt/mgmt]
  says: [does not tell which, --move-target]
- name: paused as a move's copy
  change: {Cluster mgmt/mgmt: {spec: {paused: true}, status: null}}
  want: [blocker ClusterPaused mgmt/mgmt]
  says: [a move brought the Cluster here]
- name: paused and marked for deletion
  change: {Cluster mgmt/mgmt: {metadata: {annotations: {clusterctl.cluster.x-k8s.io/delete-for-move: ""}}, spec: {paused: true}}}
  want: [blocker ClusterPaused mgmt/mgmt]
  says: [Go forward]
- name: a class left paused
  change: {ClusterClass mgmt/openstack-default: {metadata: {annotations: {cluster.x-k8s.io/paused: ""}}}}
  want: [warning ClusterPaused mgmt/openstack-default]
- name: a failing source hides what waits for it
  change:
    GitRepository flux-system/flux-system: {status: {conditions: [{<<: *yes, status: "False", reason: GitOperationFailed, message: authentication required}]}}
    Kustomization flux-system/orc: {status: {conditions: [{<<: *yes, status: "False", reason: ArtifactFailed}]}}
    Kustomization flux-system/providers: {status: {conditions: [{<<: *yes, status: "False", reason: DependencyNotReady}]}}
  want: [blocker FluxNotReconciling GitRepository flux-system/flux-system]
- name: a circle of dependencies hides nothing
  change:
    Kustomization flux-system/orc: {spec: {dependsOn: [{name: providers}]}, status: {conditions: [{<<: *yes, status: "False", reason: DependencyNotReady}]}}
    Kustomization flux-system/providers: {status: {conditions: [{<<: *yes, status: "False", reason: DependencyNotReady}]}}
  want: [blocker FluxNotReconciling Kustomization flux-system/orc, blocker FluxNotReconciling Kustomization flux-system/providers]
- name: stalled and suspended
  change:
    HelmRelease kube-system/cilium: {status: {conditions: [{<<: *yes, status: "False", reason: UpgradeFailed}, {<<: *yes, type: Stalled, reason: RetriesExceeded}]}}
    Kustomization flux-system/orc: {spec: {suspend: true}}
  want: [blocker FluxNotReconciling HelmRelease kube-system/cilium, warning FluxNotReconciling Kustomization flux-system/orc]
  says: [given up]
- name: a Flux controller is down
  change: {Deployment flux-system/kustomize-controller: {status: {readyReplicas: 0}}}
  want: [blocker FluxNotReconciling Deployment flux-system/kustomize-controller]
