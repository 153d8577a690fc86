apiVersion: v1
kind: Secret
metadata: {name: metallb-webhook-cert, namespace: {{ .Release.Namespace }}}
---
apiVersion: v1
kind: Service
metadata: {name: metallb-webhook-service, namespace: {{ .Release.Namespace }}}
spec:
  selector: {{ include "metallb.labels" (list . "controller") }}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: metallb-webhook-configuration}
webhooks:
{{- range list "ipaddresspool" "l2advertisement" }}
  - name: {{ . }}validationwebhook.metallb.io
    admissionReviewVersions: [v1]
    failurePolicy: {{ $.Values.crds.validationFailurePolicy }}
    sideEffects: None
    rules: [{apiGroups: [metallb.io], apiVersions: [v1beta1], operations: [CREATE, UPDATE], resources: [{{ . }}s]}]
    clientConfig:
      service: {name: metallb-webhook-service, namespace: {{ $.Release.Namespace }}, path: /validate-metallb-io-v1beta1-{{ . }}}
{{- end }}
