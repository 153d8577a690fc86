# All that Furrow needs on Harvester, for VMs, image and network in the namespace default.
# If the image or the network is elsewhere, give that namespace a Role with the last three rules.
apiVersion: v1
kind: ServiceAccount
metadata: {name: furrow, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: furrow, namespace: default}
rules:
  - apiGroups: [kubevirt.io]
    resources: [virtualmachines]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: [list, watch]
  - apiGroups: [subresources.kubevirt.io] # to change a node's size
    resources: [virtualmachines/restart]
    verbs: [update]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [harvesterhci.io]
    resources: [virtualmachineimages]
    verbs: [list, watch, create] # create only to import, when there is no imageName
  - apiGroups: [network.harvesterhci.io] # only for managed DHCP
    resources: [ippools]
    verbs: [list]
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: furrow, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: furrow}
subjects:
  - {kind: ServiceAccount, name: furrow, namespace: default}
