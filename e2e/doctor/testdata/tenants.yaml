# A Butler management cluster with one Ready tenant.
anchors:
- &container {containers: [{name: main, image: main}]}
- &deployment
  spec: {replicas: 1, selector: {matchLabels: {app: main}}, template: {metadata: {labels: {app: main}}, spec: *container}}
  status: {replicas: 1, readyReplicas: 1}
- &ready {phase: Running, conditions: [{type: Ready, status: "True"}]}
- &etcd {metadata: {labels: {app: etcd}}, spec: *container, status: *ready}
- &unready {status: {conditions: [{type: Ready, status: "False", lastTransitionTime: AGO_30m}]}}
- &stopped {status: {readyReplicas: 0}}
- &no {status: "False", lastTransitionTime: AGO_30m, message: ""}
- &provisioning
  TenantCluster team-a/shop: {status: {phase: Provisioning, kubeconfigSecretRef: null}}
  TenantControlPlane shop-1a2b/shop: {status: {kubernetesResources: {version: {status: NotReady}}}}
  Secret shop-1a2b/shop-admin-kubeconfig: null
  Deployment shop-1a2b/shop: {status: {readyReplicas: 0, conditions: [{type: Available, <<: *no}]}}
- &waiting {nodeRef: null, lastUpdated: AGO_30m}
- &stuck [blocker MachineRequestStuck butler-system/mgmt-cp-0]
healthy:
  TenantCluster team-a/shop:
    spec: {kubernetesVersion: v1.31.0, workers: {replicas: 1}, networking: {loadBalancerPool: {start: 10.40.0.200, end: 10.40.0.210}}}
    status: {phase: Ready, tenantNamespace: shop-1a2b, lastTransitionTime: AGO_1h, kubeconfigSecretRef: {name: shop-admin-kubeconfig}}
  Secret shop-1a2b/shop-admin-kubeconfig: {}
  TenantControlPlane shop-1a2b/shop:
    spec: {dataStore: default, controlPlane: {service: {serviceType: LoadBalancer}}, kubernetes: {version: v1.31.0, kubelet: {}}, networkProfile: {port: 6443}}
    status: {kubernetesResources: {version: {status: Ready}}}
  Deployment shop-1a2b/shop: *deployment
  Pod shop-1a2b/shop-abc: {metadata: {labels: {app: main}}, spec: *container, status: *ready}
  Service shop-1a2b/shop: {spec: {type: LoadBalancer, ports: [{port: 6443}]}, status: {loadBalancer: {ingress: [{ip: 10.40.0.100}]}}}
  IPAddressPool metallb-system/default-pool:
    spec: {addresses: [10.40.0.100-10.40.0.101]}
    status: {assignedIPv4: 1, availableIPv4: 1, assignedIPv6: 0, availableIPv6: 0}
  DataStore default:
    spec:
      driver: etcd
      tlsConfig:
        certificateAuthority: &pair {certificate: {content: eA==}, privateKey: {content: eA==}}
        clientCertificate: *pair
      endpoints: ["etcd-0.etcd.steward-system.svc.cluster.local:2379", "etcd-1.etcd.steward-system.svc.cluster.local:2379", "etcd-2.etcd.steward-system.svc.cluster.local:2379"]
  Service steward-system/etcd: {spec: {clusterIP: None, selector: {app: etcd}, ports: [{port: 2379}]}}
  Pod steward-system/etcd-0: *etcd
  Pod steward-system/etcd-1: *etcd
  Pod steward-system/etcd-2: *etcd
  Deployment cert-manager/cert-manager: *deployment
  Certificate steward-system/steward-serving-cert: {status: {conditions: [{type: Ready, status: "True"}]}}
  Cluster shop-1a2b/shop: {spec: {paused: false}, status: {phase: Provisioned}}
  Machine shop-1a2b/shop-w-1:
    spec: {clusterName: shop, bootstrap: {dataSecretName: x}, infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: KubevirtMachine, name: shop-w-1}}
    status: {phase: Running, nodeRef: {name: shop-w-1}}
  AddonDefinition metrics:
    spec: {displayName: Metrics, description: Metrics, category: observability, chart: {repository: "https://charts.example", name: metrics, defaultVersion: 1.0.0}}
  TenantAddon team-a/shop-metrics: {spec: {addon: metrics, version: 1.0.0, clusterRef: {name: shop}}, status: {phase: Installed}}
  NetworkPool butler-system/lab: {spec: {cidr: 10.40.1.0/28}, status: {totalIPs: 14, availableIPs: 6}}
  ProviderConfig butler-system/harvester:
    spec: {provider: harvester, credentialsRef: {name: harvester-kubeconfig}, harvester: {networkName: default/vlan40, imageName: default/talos}}
  Deployment butler-system/butler-provider-harvester: *deployment
  MachineRequest butler-system/mgmt-cp-0:
    spec: {machineName: mgmt-cp-0, role: control-plane, cpu: 4, memoryMB: 8192, diskGB: 50, providerRef: {name: harvester}}
    status: {phase: Running, lastUpdated: AGO_30m}
cases:
- name: etcd has lost its quorum
  change: {<<: *provisioning, Pod steward-system/etcd-1: *unready, Pod steward-system/etcd-2: null}
  want: [blocker DataStoreUnavailable default]
  says: ["1 of the DataStore's etcd pods are ready, and it needs 2"]
- name: the DataStore does not exist
  change: {<<: *provisioning, DataStore default: null}
  want: [blocker DataStoreUnavailable default]
- name: one etcd member down explains nothing
  change: {<<: *provisioning, Pod steward-system/etcd-1: *unready}
  want: [blocker TenantStalled team-a/shop, warning TenantKubeconfigMissing team-a/shop]
  says: [no known cause fits, because the tenant is not Ready]
- name: just begun
  change: {<<: *provisioning, TenantCluster team-a/shop: {status: {phase: Provisioning, lastTransitionTime: AGO_1m}}}
  recent: [warning TenantKubeconfigMissing team-a/shop]
- name: a certificate is not issued
  change: {<<: *provisioning, Certificate steward-system/steward-serving-cert: {status: {conditions: [{<<: *no, type: Ready, message: Issuer not found}]}}}
  want: [blocker CertificateNotReady steward-system/steward-serving-cert]
- name: cert-manager is down
  change: {<<: *provisioning, Deployment cert-manager/cert-manager: *stopped}
  want: [blocker CertificateNotReady cert-manager/cert-manager]
- name: no room for the control plane
  change:
    <<: *provisioning
    Pod shop-1a2b/shop-abc: {status: {phase: Pending, conditions: [{<<: *no, type: PodScheduled, reason: Unschedulable, message: "0/3 nodes are available: 3 Insufficient memory."}]}}
  want: [blocker ControlPlaneLacksResources shop-1a2b/shop]
  says: [Insufficient memory]
- name: no load balancer address hides the workers that wait for it
  change:
    <<: *provisioning
    Service shop-1a2b/shop: {status: null}
    IPAddressPool metallb-system/default-pool: {status: {assignedIPv4: 2, availableIPv4: 0}}
    Machine shop-1a2b/shop-w-1: {status: {<<: *waiting, phase: Provisioned}}
  want: [blocker ControlPlaneNoAddress shop-1a2b/shop]
  says: [0 are free]
- name: no bootstrap data
  change: {Machine shop-1a2b/shop-w-1: {status: {<<: *waiting, phase: Pending, conditions: [{<<: *no, type: BootstrapConfigReady, reason: DataSecretNotAvailable}]}}}
  want: [blocker BootstrapDataMissing shop-1a2b/shop-w-1]
  says: [DataSecretNotAvailable]
- name: the worker's VM does not start
  change:
    Machine shop-1a2b/shop-w-1: {status: {<<: *waiting, phase: Provisioning}}
    KubevirtMachine shop-1a2b/shop-w-1: {spec: {}, status: {ready: false, conditions: [{<<: *no, type: VMProvisioned, reason: VMCreateFailed, message: network not found}]}}
  want: [blocker MachineNotProvisioned shop-1a2b/shop-w-1]
  says: [VMCreateFailed]
- name: the worker runs but does not join
  change: {Machine shop-1a2b/shop-w-1: {status: {<<: *waiting, phase: Provisioned, conditions: [{<<: *no, type: NodeHealthy, reason: NodeDoesNotExist}]}}}
  want: [blocker MachineNotJoined shop-1a2b/shop-w-1]
- name: a worker that has just booted
  change: {Machine shop-1a2b/shop-w-1: {status: {nodeRef: null, phase: Provisioned, lastUpdated: AGO_1m}}}
  recent: [blocker MachineNotJoined shop-1a2b/shop-w-1]
- name: chart not found
  change: {TenantAddon team-a/shop-metrics: {status: {phase: Failed, message: 'helm install failed: Error: chart "metrics" matching 1.0.0 not found in butler-metrics index'}}}
  want: [blocker ChartUnavailable team-a/shop-metrics]
  says: ["https://charts.example"]
- name: invalid values of a built-in addon
  change:
    TenantCluster team-a/shop:
      status:
        phase: Installing
        conditions: [{<<: *no, type: AddonsReady, reason: CNIInstallFailed, message: "values don't meet the specifications of the schema(s) in the following chart(s): cilium"}]
  want: [blocker ValuesInvalid team-a/shop]
- name: a timeout for want of an address pool
  change:
    TenantCluster team-a/shop: {spec: {networking: null}, status: {phase: Installing}}
    TenantAddon team-a/shop-metrics: {status: {phase: Failed, message: "Error: context deadline exceeded"}}
  want: [blocker TenantPoolMissing team-a/shop]
- name: the network pool is exhausted
  change:
    TenantCluster team-a/shop: {status: {phase: Pending, conditions: [{<<: *no, type: NetworkReady, reason: PoolExhausted}]}}
    NetworkPool butler-system/lab: {status: {availableIPs: 0}}
  want: [blocker TenantPoolMissing team-a/shop]
  says: [0 of 14 addresses]
- name: a timeout with a pool
  change: {TenantAddon team-a/shop-metrics: {status: {phase: Failed, message: "Error: context deadline exceeded"}}}
  want: [blocker TenantAddonFailed team-a/shop-metrics]
- name: Ready without a kubeconfig
  change: {Secret shop-1a2b/shop-admin-kubeconfig: null}
  want: [blocker TenantKubeconfigMissing team-a/shop]
- name: a team member with no right to the kubeconfig
  change:
    Role team-a/member: {rules: [{apiGroups: [butler.butlerlabs.dev], resources: ["*"], verbs: [list]}]}
    RoleBinding team-a/member: {roleRef: {kind: Role, name: member}, subjects: [{kind: User, name: member}]}
  as: member
  args: [-n, team-a]
  want: [warning TenantKubeconfigForbidden team-a/shop]
  says: [outside team-a, no right to get secrets in shop-1a2b]
- name: a request that no controller takes
  change: {MachineRequest butler-system/mgmt-cp-0: {status: {phase: Pending}}, Deployment butler-system/butler-provider-harvester: *stopped}
  want: *stuck
  says: [no butler-provider-harvester is running]
- name: a request without its ProviderConfig
  change: {MachineRequest butler-system/mgmt-cp-0: {status: null}, ProviderConfig butler-system/harvester: null}
  want: *stuck
  says: [butler-system/harvester does not exist]
- name: a provider with an internal address
  change:
    MachineRequest butler-system/mgmt-cp-0:
      status: {phase: Failed, failureReason: ProviderError, failureMessage: "failed to create PVC: dial tcp 127.0.0.1:6443: connect: connection refused"}
  want: *stuck
  says: [cannot reach Harvester]
- name: a request that waits for an address
  change: {MachineRequest butler-system/mgmt-cp-0: {status: {phase: Creating}}}
  want: *stuck
  says: [default/talos, with Harvester's kubeconfig]
- name: a quota refuses the control plane, and a running provider makes no VM
  change:
    <<: *provisioning
    Deployment shop-1a2b/shop: {status: {readyReplicas: 0, conditions: [{type: ReplicaFailure, status: "True", message: "pods is forbidden: exceeded quota: team"}]}}
    MachineRequest butler-system/mgmt-cp-0: {status: {phase: Pending}}
  want: [blocker ControlPlaneLacksResources shop-1a2b/shop, blocker MachineRequestStuck butler-system/mgmt-cp-0]
  says: [Raise the ResourceQuota, Secret butler-system/harvester-kubeconfig]
- name: a tenant in a cloud needs no pool
  change:
    ProviderConfig butler-system/aws: {spec: {provider: aws, credentialsRef: {name: aws}}}
    TenantCluster team-a/shop: {spec: {networking: null, providerConfigRef: {name: aws}}, status: {phase: Installing, lastTransitionTime: AGO_12m}}
