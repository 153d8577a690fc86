global: {tolerations: [], nodeSelector: {}}
image:
  longhorn:
    manager: {repository: longhornio/longhorn-manager, tag: ""}
persistence:
  createStorageClass: true
  defaultClass: true
  defaultClassReplicaCount: 3
  defaultDataLocality: disabled
  defaultFsType: ext4
  reclaimPolicy: Delete
  volumeBindingMode: Immediate
defaultSettings:
  createDefaultDiskLabeledNodes: null
  defaultDataPath: null
  defaultReplicaCount: null
  storageReservedPercentageForDefaultDisk: null
longhornManager: {tolerations: [], nodeSelector: {}}
longhornDriver: {tolerations: [], nodeSelector: {}}
