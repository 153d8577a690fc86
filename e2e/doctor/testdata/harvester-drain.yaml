# Host h1 began to drain a minute ago, and has nothing in its way.
anchors:
- &old {status: {startTime: AGO_40m}}
- &predrained {status: {nodeStatuses: {h1: {state: Pre-drained}}}}
- &orphan
  Upgrade harvester-system/hvst-upgrade-x: *predrained
  Job harvester-system/drain-h1: *old
  InstanceManager longhorn-system/instance-manager-1: {status: {instanceEngines: {pvc-gone-e-0: {status: {state: running}}}}}
- &budget [blocker DrainBlockedByBudget h1]
- &failed {spec: {failedAt: AGO_1h}}
- &degraded {status: {robustness: degraded}}
healthy:
  Node h1: {spec: {unschedulable: true}}
  Upgrade harvester-system/hvst-upgrade-x:
    metadata: {labels: {harvesterhci.io/latestUpgrade: "true", harvesterhci.io/upgradeState: UpgradingNodes}}
    spec: {version: v1.8.0}
    status:
      conditions: [{type: ImageReady, status: "True"}, {type: NodesUpgraded, status: Unknown, lastUpdateTime: AGO_45m}]
      nodeStatuses: {h1: {state: Pre-draining}, h2: {state: Images preloaded}}
  Job harvester-system/drain-h1:
    metadata: {labels: {harvesterhci.io/upgrade: hvst-upgrade-x, harvesterhci.io/node: h1, harvesterhci.io/upgradeJobType: pre-drain}}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: apply, image: upgrade}]}}}
    status: {active: 1, startTime: AGO_1m}
cases:
- name: an orphaned engine holds the budget
  change: *orphan
  want: *budget
  says: [pvc-gone-e-0]
  fix:
  - write: DELETE PodDisruptionBudget longhorn-system/instance-manager-1
    then: {Upgrade harvester-system/hvst-upgrade-x: {status: {nodeStatuses: {h1: {state: Post-draining}}}}}
- name: two hosts, where every volume is degraded, and a stopped engine
  change:
    <<: *orphan
    Node h3: null
    Replica longhorn-system/pvc-a-r-3: null
    Volume longhorn-system/pvc-a: *degraded
    Engine longhorn-system/pvc-gone-e-0: {spec: {volumeName: pvc-gone, desireState: stopped}, status: {currentState: stopped}}
  want: *budget
  says: [--fix DrainBlockedByBudget]
- name: unsafe with a detached volume's last healthy replica
  change:
    <<: *orphan
    Volume longhorn-system/pvc-a: {status: {state: detached, robustness: unknown, currentNodeID: null}}
    Replica longhorn-system/pvc-a-r-2: *failed
    Replica longhorn-system/pvc-a-r-3: {spec: {healthyAt: null}}
  want: *budget
  refused: h1 holds the last healthy replica of default/db-root
- name: unsafe when the other replica's host is down
  change: {<<: *orphan, Replica longhorn-system/pvc-a-r-2: *failed, Node h3: {status: {conditions: [{type: Ready, status: Unknown}]}}}
  want: *budget
  refused: last healthy replica
- name: unsafe with a volume attached there
  change: {<<: *orphan, Volume longhorn-system/pvc-a: {status: {currentNodeID: h1}}}
  want: *budget
  refused: "still attached on h1: default/db-root"
- name: unsafe with a degraded volume
  change: {<<: *orphan, Volume longhorn-system/pvc-a: *degraded, Replica longhorn-system/pvc-a-r-3: *failed}
  want: *budget
  refused: attached volumes are not healthy
- name: unsafe with no orphan
  change: {<<: *orphan, InstanceManager longhorn-system/instance-manager-1: {}}
  want: *budget
  refused: keeps it on purpose
- name: unsafe without the right to see replicas
  change:
    <<: *orphan
    ClusterRole operator:
      rules:
      - {apiGroups: ["", policy, batch, harvesterhci.io], resources: [nodes, poddisruptionbudgets, jobs, upgrades], verbs: [get, list, delete]}
      - {apiGroups: [longhorn.io], resources: [volumes, engines, instancemanagers], verbs: [list]}
    ClusterRoleBinding operator: {roleRef: {kind: ClusterRole, name: operator}, subjects: [{kind: User, name: operator}]}
  as: operator
  want: *budget
  refused: no right to list replicas.longhorn.io
- name: Pre-drained a minute ago
  change: {<<: *orphan, Job harvester-system/drain-h1: {}}
  recent: *budget
  refused: too recently
- name: only another host has a budget
  change: {<<: *orphan, PodDisruptionBudget longhorn-system/instance-manager-1: null}
- name: a VM cannot migrate
  change:
    Job harvester-system/drain-h1: *old
    VirtualMachineInstance default/db: {spec: {volumes: [{name: tools, containerDisk: {image: tools}}]}, status: {nodeName: h1}}
  want: [blocker DrainBlockedByVM h1]
  says: [container disk]
- name: a migration failed
  change: {Job harvester-system/drain-h1: *old, VirtualMachineInstance default/db: {status: {nodeName: h1, migrationState: {failed: true}}}}
  want: [blocker DrainBlockedByVM h1]
  says: [migration failed]
- name: waiting for a volume
  change: {Job harvester-system/drain-h1: *old, Volume longhorn-system/pvc-a: *degraded, Replica longhorn-system/pvc-a-r-3: *failed}
  want: [blocker DrainWaitsForVolumes h1]
- name: not back from the reboot
  change:
    Job harvester-system/drain-h1: *old
    Upgrade harvester-system/hvst-upgrade-x: {status: {nodeStatuses: {h1: {state: Waiting Reboot}}}}
    Node h1: {status: {conditions: [{type: Ready, status: Unknown, reason: NodeStatusUnknown}]}}
  want: [blocker HostNotBack h1]
- name: paused on purpose for a day
  change:
    Job harvester-system/drain-h1: null
    Upgrade harvester-system/hvst-upgrade-x:
      status: {conditions: [{type: NodesUpgraded, status: Unknown, lastUpdateTime: AGO_24h}], nodeStatuses: {h1: {state: Node-upgrade paused}}}
- name: failed on a host
  change:
    Node h1: {spec: null}
    Upgrade harvester-system/hvst-upgrade-x:
      metadata: {labels: {harvesterhci.io/upgradeState: Failed}}
      status: {conditions: [{type: NodesUpgraded, status: "False"}], nodeStatuses: {h1: {state: Failed, message: Job has reached the backoff limit}}}
  want: [blocker UpgradeFailed harvester-system/hvst-upgrade-x]
  says: [backoff limit, Do not restart]
