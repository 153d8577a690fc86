apiVersion: v1
kind: ServiceAccount
metadata:
  name: kube-vip
  namespace: kube-system
---
# Holding the control plane's address takes only a lease: Services are left to MetalLB.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kube-vip
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ .VIPLease }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kube-vip
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kube-vip
subjects:
  - kind: ServiceAccount
    name: kube-vip
    namespace: kube-system
---
# Last, because the addon counts as installed once this exists.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kube-vip
  namespace: kube-system
  labels:
    app.kubernetes.io/name: kube-vip
    app.kubernetes.io/managed-by: furrow
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-vip
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kube-vip
    spec:
      serviceAccountName: kube-vip
      priorityClassName: system-node-critical
      hostNetwork: true
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      # It has to run before there is a CNI, while every node is NotReady.
      tolerations:
        - operator: Exists
      containers:
        - name: kube-vip
          image: ghcr.io/kube-vip/kube-vip:{{ .Version }}
          args: [manager]
          env:
            # The kubernetes Service's address is dead until Cilium runs.
            - {name: KUBERNETES_SERVICE_HOST, value: 127.0.0.1}
            - {name: KUBERNETES_SERVICE_PORT, value: "6443"}
            - name: vip_nodename
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - {name: address, value: "{{ .VIP }}"}
            - {name: vip_subnet, value: "{{ .VIP.BitLen }}"}
            - {name: port, value: "6443"}
{{- with .VIPLink }}
            - {name: vip_interface, value: {{ printf "%q" . }}}
{{- end }}
            - {name: vip_arp, value: "true"}
            - {name: cp_enable, value: "true"}
            - {name: cp_namespace, value: kube-system}
            - {name: svc_enable, value: "false"}
            - {name: vip_leaderelection, value: "true"}
            - {name: vip_leasename, value: {{ .VIPLease }}}
            # In seconds. With the common 5, 3 and 1, a short stall of etcd, as when a member joins, drops the VIP.
            - {name: vip_leaseduration, value: "15"}
            - {name: vip_renewdeadline, value: "10"}
            - {name: vip_retryperiod, value: "2"}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            capabilities:
              drop: [ALL]
              add: [NET_ADMIN, NET_RAW]
