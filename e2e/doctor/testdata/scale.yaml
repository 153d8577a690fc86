# Everything that one VM brings with it. It boots an ISO until the image and the address are replaced.
anchors:
- &spec
  hostname: vm-0000
  evictionStrategy: LiveMigrateIfPossible
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: network.harvesterhci.io/mgmt, operator: In, values: ["true"]}]}]
  domain:
    cpu: {cores: 4, sockets: 1, threads: 1}
    memory: {guest: 8Gi}
    resources: {limits: {cpu: "4", memory: 8Gi}, requests: {cpu: 400m, memory: 5461Mi}}
    features: {acpi: {enabled: true}}
    firmware: {uuid: 3f0c1a52-7d0e-4b5c-9a41-0c6a5e2b7d11}
    devices:
      disks: [{name: root, bootOrder: 1, disk: {bus: virtio}}]
      interfaces: [{name: nic-0, model: virtio, macAddress: "02:5a:11:22:33:44", bridge: {}}]
  networks: [{name: nic-0, multus: {networkName: default/vlan40}}]
  volumes: [{name: root, persistentVolumeClaim: {claimName: vm-0000-root}}]
- &replica {volumeName: pvc-vm-0000, engineName: pvc-vm-0000-e-0, healthyAt: AGO_9h, diskPath: /var/lib/harvester/defaultdisk, volumeSize: "53687091200", desireState: running}
- &running {currentState: running, started: true, ip: 10.52.0.9, port: 10010, instanceManagerName: instance-manager-2}
healthy:
  VirtualMachine default/vm-0000:
    metadata:
      labels: {harvesterhci.io/creator: docker-machine-driver-harvester, harvesterhci.io/machineSetName: default-big-pool1}
      annotations: {harvesterhci.io/volumeClaimTemplates: '[{"metadata":{"name":"vm-0000-root","annotations":{"harvesterhci.io/imageId":"default/image-iso"}}}]'}
    spec: {runStrategy: RerunOnFailure, template: {spec: *spec}}
    status: {printableStatus: Running, ready: true, created: true, conditions: [{type: Ready, status: "True"}]}
  VirtualMachineInstance default/vm-0000:
    spec: *spec
    status:
      phase: Running
      nodeName: h2
      phaseTransitionTimestamps: [{phase: Scheduled, phaseTransitionTimestamp: AGO_9h}, {phase: Running, phaseTransitionTimestamp: AGO_9h}]
      conditions: [{type: Ready, status: "True"}, {type: LiveMigratable, status: "True"}]
      interfaces: [{name: nic-0, mac: "02:5a:11:22:33:44", ipAddress: "fe80::5054"}]
  Pod default/virt-launcher-vm-0000-abcde:
    metadata: {labels: {kubevirt.io: virt-launcher}}
    spec: {nodeName: h2, containers: [{name: compute, image: virt-launcher}]}
    status: {phase: Running}
  PersistentVolumeClaim default/vm-0000-root:
    metadata: {annotations: {harvesterhci.io/imageId: default/image-iso}}
    spec: {volumeName: pvc-vm-0000, volumeMode: Block, accessModes: [ReadWriteMany], resources: {requests: {storage: 50Gi}}}
    status: {phase: Bound}
  Volume longhorn-system/pvc-vm-0000:
    spec: {numberOfReplicas: 3, size: "53687091200", migratable: true, accessMode: rwx, nodeID: h2}
    status: {state: attached, robustness: healthy, currentNodeID: h2, kubernetesStatus: {namespace: default, pvcName: vm-0000-root, workloadsStatus: [{podStatus: Running}]}}
  Engine longhorn-system/pvc-vm-0000-e-0: {spec: {volumeName: pvc-vm-0000, nodeID: h2, desireState: running}, status: *running}
  Replica longhorn-system/pvc-vm-0000-r-1: {spec: {<<: *replica, nodeID: h1}, status: *running}
  Replica longhorn-system/pvc-vm-0000-r-2: {spec: {<<: *replica, nodeID: h2}, status: *running}
  Replica longhorn-system/pvc-vm-0000-r-3: {spec: {<<: *replica, nodeID: h3}, status: *running}
