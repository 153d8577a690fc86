# One VM of a Rancher node pool, with its agent and its address.
anchors:
- &silent {status: {conditions: [], interfaces: [{name: nic-0, infoSource: "domain, multus-status"}]}}
- &iso {annotations: {harvesterhci.io/volumeClaimTemplates: '[{"metadata":{"name":"pool1-a-disk-0","annotations":{"harvesterhci.io/imageId":"default/image-iso"}}}]'}}
- &notBootable [blocker ImageNotBootable default/pool1-a]
healthy:
  VirtualMachineImage default/image-img: {spec: {displayName: focal, sourceType: download, url: "https://images.example/focal-server-cloudimg-amd64.img"}}
  VirtualMachineImage default/image-iso: {spec: {displayName: jammy, sourceType: download, url: "https://images.example/ubuntu-22.04-live-server.iso?signature=x"}}
  NetworkAttachmentDefinition default/vlan40: {metadata: {annotations: {network.harvesterhci.io/route: '{"mode":"auto","connectivity":"true"}'}}}
  VirtualMachine default/pool1-a:
    metadata:
      labels: {harvesterhci.io/creator: docker-machine-driver-harvester, harvesterhci.io/machineSetName: default-k8s001-pool1}
      annotations: {harvesterhci.io/volumeClaimTemplates: '[{"metadata":{"name":"pool1-a-disk-0","annotations":{"harvesterhci.io/imageId":"default/image-img"}}}]'}
    spec:
      runStrategy: RerunOnFailure
      template:
        spec:
          domain: {devices: {disks: [{name: cloudinit, disk: {bus: virtio}}, {name: disk-0, bootOrder: 1, disk: {bus: virtio}}]}}
          networks: [{name: nic-0, multus: {networkName: default/vlan40}}]
          volumes: [{name: cloudinit, cloudInitNoCloud: {userData: "#cloud-config"}}, {name: disk-0, persistentVolumeClaim: {claimName: pool1-a-disk-0}}]
    status: {printableStatus: Running}
  VirtualMachineInstance default/pool1-a:
    spec: {domain: {devices: {}}}
    status:
      phase: Running
      nodeName: h1
      phaseTransitionTimestamps: [{phase: Running, phaseTransitionTimestamp: AGO_8m}]
      conditions: [{type: AgentConnected, status: "True"}]
      interfaces: [{name: nic-0, ipAddress: 10.40.0.21, ipAddresses: [10.40.0.21, "fe80::1"]}]
cases:
- name: an installer ISO
  change: {VirtualMachine default/pool1-a: {metadata: *iso}, VirtualMachineInstance default/pool1-a: *silent}
  want: *notBootable
  says: ["live-server.iso, ends in .iso", installer ISO]
- name: an uploaded ISO that only its label shows
  change:
    VirtualMachineImage default/image-img: {metadata: {labels: {harvesterhci.io/image-type: iso}}, spec: {sourceType: upload, url: null}}
    VirtualMachineInstance default/pool1-a: *silent
  want: *notBootable
- name: Butler's VM with a compressed image
  change:
    VirtualMachine default/pool1-a:
      metadata:
        annotations: null
        labels: {harvesterhci.io/creator: null, harvesterhci.io/machineSetName: null, butler.butlerlabs.dev/managed-by: butler-provider-harvester}
    PersistentVolumeClaim default/pool1-a-disk-0:
      metadata: {annotations: {harvesterhci.io/imageId: default/image-img}}
      spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 8Gi}}}
    VirtualMachineImage default/image-img: {spec: {url: "https://images.example/metal-amd64.raw.xz"}}
    VirtualMachineInstance default/pool1-a: *silent
  want: *notBootable
  says: [compressed file]
- name: somebody's own VM may run an installer
  change: {VirtualMachine default/pool1-a: {metadata: {<<: *iso, labels: null}}, VirtualMachineInstance default/pool1-a: *silent}
- name: an agent but no address
  change: {VirtualMachineInstance default/pool1-a: {status: {interfaces: [{name: nic-0, ipAddress: "fe80::1"}, {interfaceName: docker0, ipAddress: 172.17.0.1}]}}}
  want: [blocker NoAddress default/pool1-a]
- name: no DHCP on the network
  change:
    VirtualMachineInstance default/pool1-a: *silent
    NetworkAttachmentDefinition default/vlan40: {metadata: {annotations: {network.harvesterhci.io/route: '{"mode":"auto","connectivity":"DHCP failed"}'}}}
  want: [blocker NoAddress default/pool1-a]
  says: [DHCP probe]
- name: an address but no agent
  change:
    VirtualMachineInstance default/pool1-a: *silent
    VirtualMachineNetworkConfig default/pool1-a: {status: {networkConfigs: [{allocatedIPAddress: 10.40.0.21}]}}
  want: [blocker GuestAgentMissing default/pool1-a]
- name: the evidence does not decide
  change: {VirtualMachineInstance default/pool1-a: *silent}
  want: [blocker GuestSilent default/pool1-a]
  says: [does not decide]
- name: still booting
  change:
    VirtualMachineInstance default/pool1-a: {status: {conditions: [], interfaces: [], phaseTransitionTimestamps: []}}
  recent: [blocker GuestSilent default/pool1-a]
- name: a class that was guessed wrong
  change:
    VirtualMachine default/pool1-a: {status: {printableStatus: ErrorUnschedulable, conditions: [{type: PodScheduled, status: "False", message: pod has unbound immediate PersistentVolumeClaims}]}}
    VirtualMachineInstance default/pool1-a: null
    PersistentVolumeClaim default/pool1-a-disk-0:
      spec: {storageClassName: longhorn-image-img, accessModes: [ReadWriteMany], resources: {requests: {storage: 8Gi}}}
  want: [blocker VMNotStarting default/pool1-a]
  says: [class longhorn-image-img does not exist]
- name: stopped by a quota
  change:
    VirtualMachine default/pool1-a: {metadata: {annotations: {harvesterhci.io/insufficient-resource-quota: memory}}, status: {printableStatus: Stopped}}
    VirtualMachineInstance default/pool1-a: null
  want: [blocker VMNotStarting default/pool1-a]
