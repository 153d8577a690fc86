{{- $speaker := deepCopy .Values.speaker }}
{{- if $speaker.enabled }}
{{- if $speaker.tolerateMaster }}
{{- $toleration := dict "key" "node-role.kubernetes.io/control-plane" "operator" "Exists" "effect" "NoSchedule" }}
{{- $_ := set $speaker "tolerations" (append ($speaker.tolerations | default list) $toleration) }}
{{- end }}
{{ include "lab.account" (list . (print (include "lab.fullname" .) "-speaker") "core nodes,services read" "core events create" "discovery.k8s.io endpointslices read" "metallb.io * *") }}
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "metallb.pods" (list . "speaker" $speaker) }}
          args: [{{ if $speaker.ignoreExcludeLB }}--ignore-exclude-lb{{ end }}]
          env:
            - name: METALLB_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: monitoring, containerPort: 7472}
            - {name: memberlist-tcp, containerPort: 7946}
            - {name: memberlist-udp, containerPort: 7946, protocol: UDP}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL], add: [NET_RAW]}}
      hostNetwork: true
{{- end }}
