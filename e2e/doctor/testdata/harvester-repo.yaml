# Host h1 is Post-draining, and the upgrade's repository serves.
anchors:
- &available {status: {conditions: [{type: Available, status: "True"}]}}
- &half {status: {readyReplicas: 1, conditions: [{type: Available, status: "False"}]}}
- &none {status: {readyReplicas: 0, conditions: [{type: Available, status: "False"}]}}
- &want [blocker UpgradeRepoUnavailable h1]
- &second {spec: {volumeName: pvc-iso, nodeID: h2, healthyAt: AGO_2h}}
healthy:
  Node h1: {spec: {unschedulable: true}}
  Upgrade harvester-system/hvst-upgrade-x:
    metadata: {labels: {harvesterhci.io/latestUpgrade: "true", harvesterhci.io/upgradeState: UpgradingNodes}}
    spec: {version: v1.8.0}
    status:
      imageID: harvester-system/hvst-upgrade-x
      conditions: [{type: ImageReady, status: "True"}, {type: NodesUpgraded, status: Unknown, lastUpdateTime: AGO_45m}]
      nodeStatuses: {h1: {state: Post-draining}}
  Job harvester-system/post-drain-h1:
    metadata: {labels: {harvesterhci.io/upgrade: hvst-upgrade-x, harvesterhci.io/node: h1, harvesterhci.io/upgradeJobType: post-drain}}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: apply, image: upgrade}]}}}
    status: {active: 1, startTime: AGO_20m}
  Deployment harvester-system/upgrade-repo-hvst-upgrade-x:
    metadata: {labels: {harvesterhci.io/upgradeComponent: repo}}
    spec: {replicas: 2, selector: {matchLabels: {app: repo}}, template: {metadata: {labels: {app: repo}}, spec: {containers: [{name: nginx, image: repo}]}}}
    status: {replicas: 2, readyReplicas: 2, conditions: [{type: Available, status: "True"}]}
  PersistentVolumeClaim harvester-system/hvst-upgrade-x:
    spec: {volumeName: pvc-iso, accessModes: [ReadWriteMany], resources: {requests: {storage: 8Gi}}}
  Volume longhorn-system/pvc-iso: {spec: {numberOfReplicas: 2}, status: {state: attached, robustness: healthy, currentNodeID: h2}}
  Replica longhorn-system/pvc-iso-r-1: {spec: {volumeName: pvc-iso, nodeID: h1, healthyAt: AGO_2h}}
  Replica longhorn-system/pvc-iso-r-2: *second
cases:
- name: the only replica was on the drained host
  change:
    Deployment harvester-system/upgrade-repo-hvst-upgrade-x: *half
    Volume longhorn-system/pvc-iso: {spec: {numberOfReplicas: 1}, status: {state: detached, robustness: faulted}}
    Replica longhorn-system/pvc-iso-r-1: {spec: {failedAt: AGO_20m}}
    Replica longhorn-system/pvc-iso-r-2: null
  want: *want
  says: [detached and faulted, kubectl uncordon h1, Do not delete that replica]
  refused: no other host has a healthy replica
- name: unsafe when attaching with the only replica there
  change:
    Deployment harvester-system/upgrade-repo-hvst-upgrade-x: *none
    Volume longhorn-system/pvc-iso: {spec: {numberOfReplicas: 1}, status: {state: attaching, robustness: unknown}}
    Replica longhorn-system/pvc-iso-r-2: null
  want: *want
  refused: no other host has a healthy replica
- name: attaching with a replica elsewhere
  change:
    Deployment harvester-system/upgrade-repo-hvst-upgrade-x: *none
    Volume longhorn-system/pvc-iso: {status: {state: attaching, robustness: unknown}}
  want: *want
  fix: [{write: DELETE Replica longhorn-system/pvc-iso-r-1, then: {Deployment harvester-system/upgrade-repo-hvst-upgrade-x: *available}}]
- name: one pod of two serves
  change: {Deployment harvester-system/upgrade-repo-hvst-upgrade-x: *half}
  want: *want
  fix:
  - write: PATCH Deployment harvester-system/upgrade-repo-hvst-upgrade-x
    leaves: '"spec":{"replicas":1,'
    then: {Deployment harvester-system/upgrade-repo-hvst-upgrade-x: *available}
- name: scaling cannot help when no pod serves
  change: {Deployment harvester-system/upgrade-repo-hvst-upgrade-x: *none}
  want: *want
  refused: no pod can serve
- name: the repository is a VM
  change:
    Deployment harvester-system/upgrade-repo-hvst-upgrade-x: null
    VirtualMachine harvester-system/upgrade-repo-hvst-upgrade-x: {spec: {template: {spec: {domain: {devices: {}}}}}, status: {printableStatus: Stopped}}
  want: *want
- name: one replica, not yet drained
  change: {Volume longhorn-system/pvc-iso: {spec: {numberOfReplicas: 1}}, Replica longhorn-system/pvc-iso-r-2: null}
  want: [warning UpgradeRepoAtRisk pvc-iso]
  fix: [{write: PATCH Volume longhorn-system/pvc-iso, leaves: '"numberOfReplicas":2', then: {Replica longhorn-system/pvc-iso-r-2: *second}}]
- name: no replica can be built while faulted
  change: {Volume longhorn-system/pvc-iso: {spec: {numberOfReplicas: 1}, status: {state: detached, robustness: faulted}}}
  want: [warning UpgradeRepoAtRisk pvc-iso]
  refused: cannot build a replica
