# The upgrade's image is being imported. The annotation about scratch space appears in healthy imports too.
anchors:
- &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 8Gi}}}
- &pod {containers: [{name: importer, image: importer}]}
- &starved
  CDIConfig config: {status: {scratchSpaceStorageClass: null}}
  StorageClass harvester-longhorn: {metadata: {annotations: null}}
  PersistentVolumeClaim harvester-system/prime-1234-scratch: null
  Pod harvester-system/importer-prime-1234:
    status:
      phase: Pending
      conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: 'persistentvolumeclaim "prime-1234-scratch" not found'}]
healthy:
  Upgrade harvester-system/hvst-upgrade-x:
    metadata: {labels: {harvesterhci.io/latestUpgrade: "true", harvesterhci.io/upgradeState: LoggingInfraPrepared}}
    spec: {version: v1.8.0}
    status:
      conditions:
      - {type: Completed, status: Unknown}
      - {type: LogReady, status: "False", reason: Disabled}
      - {type: ImageReady, status: Unknown, lastUpdateTime: AGO_20m}
  PersistentVolumeClaim harvester-system/hvst-upgrade-x:
    metadata: {annotations: {cdi.kubevirt.io/storage.condition.running.message: scratch space required and none found}}
    spec: *claim
  PersistentVolumeClaim harvester-system/prime-1234-scratch: {spec: *claim}
  Pod harvester-system/importer-prime-1234: {spec: *pod, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}
cases:
- name: no scratch class
  change: *starved
  want: [blocker ScratchClassMissing cdi]
  says: [prime-1234-scratch]
  fix:
  - write: PATCH CDI cdi
    leaves: '"featureGates":["HonorWaitForFirstConsumer"],"scratchSpaceStorageClass":"harvester-longhorn"'
    then: {CDIConfig config: {status: {scratchSpaceStorageClass: harvester-longhorn}}}
  - write: DELETE Pod harvester-system/importer-prime-1234
    then:
      PersistentVolumeClaim harvester-system/prime-1234-scratch: {spec: *claim}
      Pod harvester-system/importer-prime-1234: {spec: *pod}
- name: only the reserved class exists
  change: {<<: *starved, CDIConfig config: {status: {scratchSpaceStorageClass: longhorn-static}}, StorageClass harvester-longhorn: null}
  want: [blocker ScratchClassMissing cdi]
  refused: neither a usable default class
- name: a running importer is not deleted
  change: {CDIConfig config: {status: {scratchSpaceStorageClass: null}}}
  want: [warning ScratchClassMissing cdi]
  fix:
  - write: PATCH CDI cdi
    then: {CDIConfig config: {status: {scratchSpaceStorageClass: harvester-longhorn}}}
- name: the importer is killed for memory
  change:
    Pod harvester-system/importer-prime-1234:
      status:
        conditions: [{type: Ready, status: "False"}]
        containerStatuses:
        - name: importer
          restartCount: 5
          state: {waiting: {reason: CrashLoopBackOff}}
          lastState: {terminated: {exitCode: 1, reason: Error, message: "Virtual image size is larger than the reported available storage. A larger PVC is required."}}
  want: [blocker ImporterOutOfMemory harvester-system/importer-prime-1234]
- name: no progress and no known cause
  change: {Upgrade harvester-system/hvst-upgrade-x: {status: {conditions: [{type: ImageReady, status: Unknown, lastUpdateTime: AGO_3h}]}}}
  want: [blocker UpgradeStalled harvester-system/hvst-upgrade-x]
  says: [ImageReady=Unknown]
- name: failed before the hosts
  change:
    Upgrade harvester-system/hvst-upgrade-x:
      status: {conditions: [{type: Completed, status: "False"}, {type: ImageReady, status: "False", message: checksum mismatch}]}
  want: [warning UpgradeFailed harvester-system/hvst-upgrade-x]
  says: [checksum mismatch]
- name: the log volume is full
  change:
    Volume longhorn-system/pvc-log:
      spec: {numberOfReplicas: 3, size: "1073741824"}
      status: {state: attached, robustness: healthy, actualSize: 1070000000, kubernetesStatus: {namespace: harvester-system, pvcName: hvst-upgrade-x-upgradelog-infra-log-archive}}
  want: [warning UpgradeLogVolumeFull harvester-system/hvst-upgrade-x-upgradelog-infra-log-archive]
