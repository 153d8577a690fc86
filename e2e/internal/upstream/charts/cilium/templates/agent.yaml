{{- if not (has (toString .Values.kubeProxyReplacement) (list "true" "false")) }}
{{- fail "kubeProxyReplacement must be true or false" }}
{{- end }}
{{- $image := print .Values.image.repository ":" (.Values.image.tag | default (include "cilium.tag" .)) }}
{{- $security := .Values.securityContext }}
{{ include "lab.account" (list . "cilium" "core namespaces,nodes,services read" "discovery.k8s.io endpointslices read" "networking.k8s.io servicecidrs read" "events.k8s.io events create,patch") }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cilium-config, namespace: {{ .Release.Namespace }}}
data:
  ipam: {{ quote .Values.ipam.mode }}
  kube-proxy-replacement: {{ quote .Values.kubeProxyReplacement }}
  enable-ipv4-masquerade: {{ quote .Values.enableIPv4Masquerade }}
  cgroup-root: {{ quote .Values.cgroup.hostRoot }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cilium
  namespace: {{ .Release.Namespace }}
  labels: &labels {k8s-app: cilium, app.kubernetes.io/name: cilium-agent, app.kubernetes.io/part-of: cilium}
spec:
  selector:
    matchLabels: {k8s-app: cilium}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 2}}
  template:
    metadata: {labels: *labels}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      serviceAccountName: cilium
      terminationGracePeriodSeconds: 1
      {{- include "lab.placement" .Values | nindent 6 }}
      initContainers:
        {{- if .Values.cgroup.autoMount.enabled }}
        - name: mount-cgroup
          image: {{ $image }}
          args: [mount-cgroup]
          env: [{name: CGROUP_ROOT, value: {{ quote .Values.cgroup.hostRoot }}}]
          terminationMessagePolicy: FallbackToLogsOnError
        {{- end }}
        - name: clean-cilium-state
          image: {{ $image }}
          args: [clean-cilium-state]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            capabilities: {drop: [ALL], add: {{ toJson $security.capabilities.cleanCiliumState }}}
      containers:
        - name: cilium-agent
          image: {{ $image }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            capabilities: {drop: [ALL], add: {{ toJson $security.capabilities.ciliumAgent }}}
          env:
            {{- include "cilium.env" . | nindent 12 }}
            - {name: CGROUP_ROOT, value: {{ quote .Values.cgroup.hostRoot }}}
            {{- range list "ipam" "kube-proxy-replacement" "enable-ipv4-masquerade" }}
            - name: CILIUM_{{ upper . | replace "-" "_" }}
              valueFrom: {configMapKeyRef: {name: cilium-config, key: {{ . }}}}
            {{- end }}
          {{- include "lab.probes" (list . (dict "host" "127.0.0.1" "port" 9879 "path" "/healthz") 0 30) | nindent 10 }}
          volumeMounts:
            - {name: etc-cni-netd, mountPath: /host/etc/cni/net.d}
            - {name: cilium-cgroup, mountPath: /host/cgroup}
            - {name: programs, mountPath: /usr/local/lab/bin, readOnly: true}
      volumes:
        - name: etc-cni-netd
          hostPath: {path: {{ .Values.cni.confPath }}, type: DirectoryOrCreate}
        - name: cilium-cgroup
          hostPath: {path: {{ .Values.cgroup.hostRoot }}, type: DirectoryOrCreate}
        - name: programs
          hostPath: {path: /usr/local/lab/bin}
