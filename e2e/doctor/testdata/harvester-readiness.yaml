# Before and after an upgrade. These checks are independent, so one case can hold several.
anchors:
- &pod {containers: [{name: main, image: main}]}
- &pinned {spec: {nodeSelector: {kubernetes.io/hostname: h2}}}
- &twoHosts
  Node h3: null
  Machine fleet-local/custom-3: null
  Replica longhorn-system/pvc-a-r-3: null
  Volume longhorn-system/pvc-a: {status: {robustness: degraded}}
healthy:
  Upgrade harvester-system/hvst-upgrade-old:
    metadata: {labels: {harvesterhci.io/latestUpgrade: "true", harvesterhci.io/upgradeState: Succeeded, harvesterhci.io/upgradeCleanup: Succeeded}}
    spec: {version: v1.7.1}
  VirtualMachineBackup default/nightly-1: {status: {readyToUse: true}}
  ScheduleVMBackup default/nightly: {spec: {suspend: true}}
  Pod harvester-system/virt-handler-a:
    metadata: {labels: {kubevirt.io: virt-handler}, annotations: {kubevirt.io/install-strategy-version: 1.6.3}}
    spec: *pod
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
cases:
- name: ready to upgrade
  args: [--before-upgrade]
  says: [COS_STATE]
- name: all that Harvester refuses an upgrade for
  args: [--before-upgrade]
  kubelet: {/api/v1/nodes/h1/proxy/stats/summary: '{"node":{"fs":{"usedBytes":128849018880,"capacityBytes":161061273600}}}'}
  change:
    Upgrade harvester-system/hvst-upgrade-old: {metadata: {labels: {harvesterhci.io/upgradeCleanup: Pending}}}
    Node h2: {spec: {unschedulable: true}}
    Node h3: {status: {conditions: [{type: Ready, status: Unknown}]}}
    Machine fleet-local/custom-3: null
    Volume longhorn-system/pvc-a: {status: {robustness: degraded}}
    Volume longhorn-system/pvc-b: {spec: {numberOfReplicas: 1}, status: {state: detached}}
    VirtualMachineBackup default/nightly-1: {status: {readyToUse: false}}
    ScheduleVMBackup default/nightly: {spec: {suspend: false}}
    Addon harvester-system/rancher-logging: {status: {status: AddonEnabling}}
    VirtualMachineInstance default/db: *pinned
    CDIConfig config: {status: {scratchSpaceStorageClass: null}}
    Setting.longhorn.io longhorn-system/default-replica-count: {value: '{"v1":"1","v2":"1"}'}
  want:
  - blocker UpgradeCleanupPending harvester-system/hvst-upgrade-old
  - blocker HostNotReady h2
  - blocker HostNotReady h3
  - blocker HostDiskFull h1
  - blocker HostMachinesUnsettled fleet-local/local
  - blocker VolumeDegraded longhorn
  - blocker VolumeSingleReplica longhorn
  - blocker BackupActive backups
  - blocker BackupActive schedules
  - blocker AddonInTransition harvester-system/rancher-logging
  - blocker VMNotMigratable default/db
  - blocker ScratchClassMissing cdi
  - blocker UpgradeRepoAtRisk default-replica-count
  says: [Free 6 GiB, it has no Machine, node selector]
- name: what the pre-check script adds, and warnings when no upgrade is planned
  change:
    Node.longhorn.io longhorn-system/h1: {spec: {evictionRequested: true}}
    Node h3: {metadata: {labels: {node-role.harvesterhci.io/witness: "true"}}}
    Cluster fleet-local/local: {spec: {paused: true}}
    Secret fleet-local/local-kubeconfig: {metadata: {labels: null}}
    Volume longhorn-system/pvc-a: {status: {kubernetesStatus: {workloadsStatus: [{podStatus: Succeeded}]}}}
    BackingImage longhorn-system/vmi-ubuntu: {spec: {minNumberOfCopies: 1}}
    VirtualMachineInstance default/db: {spec: {domain: {devices: {disks: [{name: iso, cdrom: {bus: sata}}]}}}}
    Pod harvester-system/virt-handler-a: {status: {conditions: [{type: Ready, status: "False", lastTransitionTime: AGO_1h}]}}
  want:
  - warning HostNotReady h1
  - warning HostNotReady h3
  - warning HostMachinesUnsettled fleet-local/local
  - warning VolumeStale longhorn
  - warning ImageCopiesLow longhorn
  - warning VMNotMigratable default/db
  - warning PodsNotReady pods
  says: [spec.paused is true, lacks the label, CD-ROM, etcd taint]
- name: a volume plugged in behind the VM's back
  change: {VirtualMachineInstance default/db: {spec: {volumes: [{name: extra, persistentVolumeClaim: {claimName: extra, hotpluggable: true}}]}}}
  want: [warning VMNotMigratable default/db]
- name: two hosts with a replica each, restoreVM, and a version that imports without CDI
  change:
    <<: *twoHosts
    VirtualMachineInstance default/db: *pinned
    Setting.harvesterhci.io upgrade-config: {value: '{"restoreVM": true}'}
    Setting.harvesterhci.io server-version: {value: v1.6.1}
    CDIConfig config: {status: {scratchSpaceStorageClass: null}}
- name: two hosts and one replica
  change: {<<: *twoHosts, Replica longhorn-system/pvc-a-r-1: {spec: {failedAt: AGO_1h}}}
  want: [warning VolumeDegraded longhorn]
- name: after an upgrade
  change:
    KubeVirt harvester-system/kubevirt: {status: {conditions: [{type: Available, status: "False", reason: DeploymentInProgress, lastTransitionTime: AGO_1h}]}}
    Pod harvester-system/virt-handler-a: {metadata: {annotations: null}}
    VirtualMachine default/db: {status: {printableStatus: Starting, conditions: [{type: Ready, status: "False", lastTransitionTime: AGO_1h}]}}
    VirtualMachineInstance default/db: {status: {phase: Scheduling}}
    Volume longhorn-system/pvc-a: {status: {currentMigrationNodeID: h3}}
  want: [blocker KubeVirtNotAvailable kubevirt, blocker StaleMigration default/db]
  says: [install annotations]
