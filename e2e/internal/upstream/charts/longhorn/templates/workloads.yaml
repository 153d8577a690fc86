{{ include "lab.account" (list . "longhorn-service-account" "core nodes,configmaps,services,persistentvolumeclaims read" "core persistentvolumes,events *" "storage.k8s.io storageclasses,csidrivers *" "longhorn.io * *") }}
---
apiVersion: v1
kind: Service
metadata: {name: longhorn-backend, namespace: {{ .Release.Namespace }}, labels: {app: longhorn-manager}}
spec:
  selector: {app: longhorn-manager}
  ports: [{name: manager, port: 9500}]
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "longhorn.pods" (list . "longhorn-manager" .Values.longhornManager) }}
          args: [daemon]
          securityContext: {privileged: true}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          {{- include "lab.probes" (list . (dict "port" 9500 "path" "/v1/healthz") 0 10) | nindent 10 }}
          volumeMounts:
            - {name: proc, mountPath: /host/proc}
            - {name: pods, mountPath: /var/lib/kubelet/pods, mountPropagation: Bidirectional}
            - {name: registration, mountPath: /var/lib/kubelet/plugins_registry}
            - {name: data, mountPath: /volumes}
      volumes:
        - {name: proc, hostPath: {path: /proc}}
        - {name: pods, hostPath: {path: /var/lib/kubelet/pods}}
        - {name: registration, hostPath: {path: /var/lib/kubelet/plugins_registry}}
        - {{ include "longhorn.data" . }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
---
apiVersion: apps/v1
kind: Deployment
{{ include "longhorn.pods" (list . "longhorn-driver-deployer" .Values.longhornDriver) }}
          args: [deploy-driver]
          {{- include "lab.probes" (list . (dict "port" 9808 "path" "/healthz") 0 10) | nindent 10 }}
          volumeMounts: [{name: data, mountPath: /volumes}]
      volumes:
        - {{ include "longhorn.data" . }}
