# A healthy, idle Harvester with three hosts. Its Helm revisions have a gap, and CDI names no scratch class.
anchors:
- &host {status: {conditions: [{type: Ready, status: "True"}]}}
- &machine {clusterName: local, bootstrap: {dataSecretName: x}, infrastructureRef: {apiGroup: rke.cattle.io, kind: CustomMachine, name: x}}
- &replica {volumeName: pvc-a, healthyAt: AGO_100h}
healthy:
  Node h1: *host
  Node h2: *host
  Node h3: *host
  Cluster fleet-local/local: {spec: {paused: false}, status: {phase: Provisioned}}
  Machine fleet-local/custom-1: {spec: *machine, status: {phase: Running, nodeRef: {name: h1}}}
  Machine fleet-local/custom-2: {spec: *machine, status: {phase: Running, nodeRef: {name: h2}}}
  Machine fleet-local/custom-3: {spec: *machine, status: {phase: Running, nodeRef: {name: h3}}}
  Secret fleet-local/local-kubeconfig: {metadata: {labels: {cluster.x-k8s.io/cluster-name: local}}}
  Setting.harvesterhci.io server-version: {value: v1.7.1}
  Setting.harvesterhci.io upgrade-config: {default: '{"restoreVM": false}'}
  Setting.longhorn.io longhorn-system/default-replica-count: {value: '{"v1":"3","v2":"3"}'}
  KubeVirt harvester-system/kubevirt: {status: {conditions: [{type: Available, status: "True"}]}}
  Addon harvester-system/rancher-logging:
    spec: {chart: rancher-logging, repo: charts, version: "1", valuesContent: "", enabled: true}
    status: {status: AddonDeploySuccessful}

  ManagedChart fleet-local/harvester:
    spec: {chart: harvester, releaseName: harvester, defaultNamespace: harvester-system}
    status: {conditions: [{type: Ready, status: "True", lastUpdateTime: ""}]}
  Bundle fleet-local/fleet-agent-local:
    spec: {defaultNamespace: cattle-fleet-local-system, helm: {releaseName: fleet-agent-local}}
    status: {conditions: [{type: Ready, status: "True"}]}
  Secret harvester-system/sh.helm.release.v1.harvester.v3:
    metadata: {labels: {owner: helm, name: harvester, version: "3", status: superseded}}
  Secret harvester-system/sh.helm.release.v1.harvester.v9:
    metadata: {labels: {owner: helm, name: harvester, version: "9", status: deployed}}

  StorageClass harvester-longhorn:
    metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
    provisioner: driver.longhorn.io
  StorageClass longhorn-static: {provisioner: driver.longhorn.io}
  CDI cdi: {spec: {config: {featureGates: [HonorWaitForFirstConsumer]}}}
  CDIConfig config: {spec: {}, status: {scratchSpaceStorageClass: harvester-longhorn}}

  Node.longhorn.io longhorn-system/h1: {spec: {evictionRequested: false}}
  BackingImage longhorn-system/vmi-ubuntu: {spec: {minNumberOfCopies: 3}}
  Volume longhorn-system/pvc-a:
    spec: {numberOfReplicas: 3, size: "10737418240"}
    status:
      state: attached
      robustness: healthy
      currentNodeID: h2
      kubernetesStatus: {namespace: default, pvcName: db-root, workloadsStatus: [{podStatus: Succeeded}, {podStatus: Running}]}
  Replica longhorn-system/pvc-a-r-1: {spec: {<<: *replica, nodeID: h1}, status: {currentState: running}}
  Replica longhorn-system/pvc-a-r-2: {spec: {<<: *replica, nodeID: h2}, status: {currentState: running}}
  Replica longhorn-system/pvc-a-r-3: {spec: {<<: *replica, nodeID: h3}, status: {currentState: running}}
  Engine longhorn-system/pvc-a-e-0: {spec: {volumeName: pvc-a, nodeID: h2, desireState: running}, status: {currentState: running}}
  InstanceManager longhorn-system/instance-manager-1: {spec: {nodeID: h1, type: aio}}
  InstanceManager longhorn-system/instance-manager-2: {spec: {nodeID: h2, type: aio}, status: {instanceEngines: {pvc-a-e-0: {status: {state: running}}}}}
  PodDisruptionBudget longhorn-system/instance-manager-1: {spec: {minAvailable: 1, selector: {matchLabels: {longhorn.io/node: h1}}}}
  PodDisruptionBudget longhorn-system/instance-manager-2: {spec: {minAvailable: 1, selector: {matchLabels: {longhorn.io/node: h2}}}}

  VirtualMachine default/db:
    spec: {runStrategy: RerunOnFailure, template: {spec: {domain: {devices: {}}, volumes: [{name: root, persistentVolumeClaim: {claimName: db-root}}]}}}
    status: {printableStatus: Running}
  VirtualMachineInstance default/db:
    spec: {domain: {devices: {}}}
    status: {phase: Running, nodeName: h2, conditions: [{type: LiveMigratable, status: "True"}]}
