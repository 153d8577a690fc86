# A VM as Harvester's UI makes one. VMManifest fills in the words in capitals.
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: NAME
  namespace: default
  annotations:
    harvesterhci.io/volumeClaimTemplates: >-
      [{"metadata":{"name":"NAME-root","annotations":{"harvesterhci.io/imageId":"default/image-5rs6d"}},
      "spec":{"accessModes":["ReadWriteMany"],"volumeMode":"Block","storageClassName":"CLASS",
      "resources":{"requests":{"storage":"50Gi"}}}},
      {"metadata":{"name":"NAME-data"},
      "spec":{"accessModes":["ReadWriteMany"],"volumeMode":"Block","storageClassName":"harvester-longhorn",
      "resources":{"requests":{"storage":"50Gi"}}}}]
spec:
  runStrategy: RerunOnFailure
  template:
    metadata:
      labels: {harvesterhci.io/vmName: NAME}
    spec:
      domain:
        cpu: {cores: 4}
        resources: {limits: {cpu: "4", memory: 8Gi}}
        devices:
          disks:
            - {name: root, bootOrder: 1, serial: root, disk: {bus: virtio}}
            - {name: data0, serial: data0, disk: {bus: virtio}}
          interfaces:
            - {name: nic0, model: virtio, bridge: {}}
      networks:
        - {name: nic0, multus: {networkName: default/vlan40-workloads}}
      volumes:
        - {name: root, persistentVolumeClaim: {claimName: NAME-root}}
        - {name: data0, persistentVolumeClaim: {claimName: NAME-data}}
