anchors:
- &pending
  metadata: {creationTimestamp: AGO_5h, labels: &labels {owner: helm, name: harvester, version: "14", status: pending-upgrade}}
  data: {release: cGVuZGluZw==}
- &locked
  Secret harvester-system/sh.helm.release.v1.harvester.v14: *pending
  ManagedChart fleet-local/harvester:
    status: {conditions: [{type: Ready, status: "False", lastUpdateTime: AGO_5h, message: "ErrApplied(1) [Cluster fleet-local/local: release has no 13 version]"}]}
- &want [blocker HelmReleaseLocked harvester-system/harvester]
- &services
  metadata: {labels: {harvesterhci.io/upgradeState: UpgradingSystemServices}}
  spec: {version: v1.8.0}
  status: {conditions: [{type: SystemServicesUpgraded, status: Unknown, lastUpdateTime: AGO_30m}]}
cases:
- name: locked by a pending release
  change: *locked
  want: *want
  says: ["9 deployed, 14 pending-upgrade", release has no 13 version]
  fix:
  - write: DELETE Secret harvester-system/sh.helm.release.v1.harvester.v14
    then: {ManagedChart fleet-local/harvester: {status: {conditions: [{type: Ready, status: "True"}]}}}
- name: unsafe while Helm may be working, whatever the hold-off
  change:
    <<: *locked
    Secret harvester-system/sh.helm.release.v1.harvester.v14: {metadata: {labels: {<<: *labels, modifiedAt: "1000000000"}}}
  args: [--hold-off, "0"]
  want: *want
  refused: written less than 15 minutes ago
- name: unsafe while system services are upgraded
  change: {<<: *locked, Upgrade harvester-system/hvst-upgrade-x: *services}
  want: *want
  refused: system services are being upgraded
- name: unsafe with no deployed revision left
  change: {<<: *locked, Secret harvester-system/sh.helm.release.v1.harvester.v9: {metadata: {labels: {status: superseded}}}}
  want: *want
  refused: no deployed revision would remain
- name: an operation that has just begun
  change: {Secret harvester-system/sh.helm.release.v1.harvester.v14: {metadata: {labels: *labels}}}
  recent: *want
  refused: Helm may still be working
- name: an old pending revision below a deployed one
  change: {Secret harvester-system/sh.helm.release.v1.harvester.v3: {metadata: {labels: {status: pending-upgrade}}}}
- name: Fleet's own release is pending
  change:
    Upgrade harvester-system/hvst-upgrade-x: *services
    Secret cattle-fleet-system/sh.helm.release.v1.fleet.v4: {metadata: {creationTimestamp: AGO_25m, labels: {<<: *labels, name: fleet, version: "4"}}}
  want: [blocker HelmReleaseLocked cattle-fleet-system/fleet]
  says: [helm rollback]
- name: drift is no lock
  change:
    ManagedChart fleet-local/harvester:
      status: {conditions: [{type: Ready, status: "False", lastUpdateTime: AGO_1h, message: "Modified(1) [Cluster fleet-local/local]; kubevirt.kubevirt.io harvester-system/kubevirt modified"}]}
  want: [warning ManagedChartNotReady fleet-local/harvester]
  says: [changed by hand]
- name: a bundle cannot be applied
  change:
    Upgrade harvester-system/hvst-upgrade-x: *services
    Bundle fleet-local/fleet-agent-local: {status: {conditions: [{type: Ready, status: "False", lastUpdateTime: AGO_20m, message: "ErrApplied(1) [Cluster fleet-local/local: cannot patch]"}]}}
  want: [blocker ManagedChartNotReady fleet-local/fleet-agent-local]
- name: charts roll out during an upgrade
  change:
    Upgrade harvester-system/hvst-upgrade-x: *services
    ManagedChart fleet-local/harvester: {spec: {paused: true}, status: {conditions: [{type: Ready, status: "False", lastUpdateTime: AGO_20m, message: WaitApplied(1)}]}}
- name: left paused
  change: {ManagedChart fleet-local/harvester: {spec: {paused: true}}}
  want: [warning ManagedChartPaused fleet-local/harvester]
