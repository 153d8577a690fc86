# What a freshly installed Harvester holds, and what the guide has its reader add. A Go template.
{apiVersion: v1, kind: Namespace, metadata: {name: harvester-system}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: harvester-public}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: longhorn-system}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{.User}}-cluster}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{.User}}-namespace}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{.User}}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{.User}}-cluster}
subjects: [{kind: User, name: {{.User}}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{.User}}, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{.User}}-namespace}
subjects: [{kind: User, name: {{.User}}}]
---
{apiVersion: harvesterhci.io/v1beta1, kind: Setting, metadata: {name: server-version}, value: v1.8.2}
---
apiVersion: harvesterhci.io/v1beta1
kind: Setting
metadata: {name: overcommit-config}
default: '{"cpu":1000,"memory":150,"storage":100}'
---
{apiVersion: harvesterhci.io/v1beta1, kind: Setting, metadata: {name: additional-guest-memory-overhead-ratio}, default: "1.5"}
---
{apiVersion: harvesterhci.io/v1beta1, kind: Setting, metadata: {name: default-vm-termination-grace-period-seconds}, default: "120"}
---
{apiVersion: harvesterhci.io/v1beta1, kind: Setting, metadata: {name: kubeconfig-default-token-ttl-minutes}, default: "0"}
---
{apiVersion: longhorn.io/v1beta2, kind: Setting, metadata: {name: storage-over-provisioning-percentage, namespace: longhorn-system}, value: "100"}
---
{apiVersion: longhorn.io/v1beta2, kind: Setting, metadata: {name: storage-minimal-available-percentage, namespace: longhorn-system}, value: "25"}
---
{apiVersion: longhorn.io/v1beta2, kind: Setting, metadata: {name: allow-volume-creation-with-degraded-availability, namespace: longhorn-system}, value: "true"}
---
apiVersion: harvesterhci.io/v1beta1
kind: Addon
metadata: {name: harvester-vm-dhcp-controller, namespace: harvester-system}
spec: {enabled: false, repo: "https://charts.harvesterhci.io", chart: harvester-vm-dhcp-controller, version: 1.8.2, valuesContent: ""}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: harvester-longhorn
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: driver.longhorn.io
allowVolumeExpansion: true
parameters: {migratable: "true", numberOfReplicas: "3", staleReplicaTimeout: "30"}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: longhorn-static}, provisioner: driver.longhorn.io}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: vmstate-persistence}, provisioner: driver.longhorn.io}
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: vlan40-workloads
  namespace: default
  annotations:
    network.harvesterhci.io/route: '{"mode":"auto","serverIPAddr":"10.40.0.1","cidr":"10.40.0.0/24","gateway":"10.40.0.1","connectivity":"true"}'
spec:
  config: '{"cniVersion":"0.3.1","name":"vlan40-workloads","type":"bridge","bridge":"vmnet-br","promiscMode":true,"vlan":40,"ipam":{}}'
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: storagenetwork-8xk4d
  namespace: harvester-system
  annotations: {storage-network.settings.harvesterhci.io: "true"}
spec:
  config: '{"cniVersion":"0.3.1","type":"bridge","bridge":"vmnet-br","promiscMode":true,"vlan":90,"ipam":{"type":"whereabouts","range":"10.90.0.0/24"}}'
---
apiVersion: harvesterhci.io/v1beta1
kind: VirtualMachineImage
metadata:
  name: image-5rs6d
  namespace: default
  annotations: {harvesterhci.io/storageClassName: harvester-longhorn}
  labels: {harvesterhci.io/imageDisplayName: talos-v1-12-1, harvesterhci.io/image-type: raw_qcow2, harvesterhci.io/os-type: linux}
spec:
  displayName: talos-v1-12-1
  sourceType: download
  url: {{.ImageURL}}
  storageClassParameters: {migratable: "true", numberOfReplicas: "3", staleReplicaTimeout: "30"}
  targetStorageClassName: harvester-longhorn
{{- range .Hosts}}
---
apiVersion: v1
kind: Node
metadata:
  name: {{.}}
  labels:
    kubernetes.io/hostname: {{.}}
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
    kubevirt.io/schedulable: "true"
    node-role.kubernetes.io/control-plane: "true"
    network.harvesterhci.io/mgmt: "true"
    network.harvesterhci.io/vmnet: "true"
status:
  capacity: {cpu: "32", memory: 64Gi, pods: "200"}
  allocatable: {cpu: 31410m, memory: 64Gi, pods: "200"}
  conditions: [{type: Ready, status: "True", reason: KubeletReady}]
  nodeInfo: {architecture: amd64, operatingSystem: linux, osImage: Harvester v1.8.2}
---
apiVersion: v1
kind: Pod
metadata: {name: instance-manager-{{.}}, namespace: longhorn-system}
spec:
  nodeName: {{.}}
  containers: [{name: instance-manager, image: longhornio/longhorn-instance-manager, resources: {requests: {cpu: "4", memory: 8Gi}}}]
---
apiVersion: longhorn.io/v1beta2
kind: Node
metadata: {name: {{.}}, namespace: longhorn-system}
spec:
  name: {{.}}
  allowScheduling: true
  disks:
    {{$.Disk}}: {allowScheduling: true, diskType: filesystem, path: /var/lib/harvester/defaultdisk, storageReserved: {{$.Reserved}} }
{{- end}}
