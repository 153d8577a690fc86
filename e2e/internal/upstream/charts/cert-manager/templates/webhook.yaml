{{- $name := print (include "lab.fullname" .) "-webhook" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: &labels {{ include "cert-manager.labels" (list . "webhook") }}
spec:
  selector: *labels
  ports: [{name: https, port: 443, targetPort: https}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  annotations:
    cert-manager.io/inject-ca-from-secret: {{ .Release.Namespace }}/{{ $name }}-ca
webhooks:
  - name: webhook.cert-manager.io
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    namespaceSelector:
      matchExpressions: [{key: cert-manager.io/disable-validation, operator: NotIn, values: ["true"]}]
    rules:
      - apiGroups: [cert-manager.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [issuers, clusterissuers, certificates]
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}, path: /validate}
