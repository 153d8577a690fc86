{{- $check := .Values.startupapicheck }}
{{- if $check.enabled }}
{{- $name := print (include "lab.fullname" .) "-startupapicheck" }}
{{ include "lab.account" (list . $name "cert-manager.io issuers create") }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: &labels {{ include "cert-manager.labels" (list . "startupapicheck") }}
  annotations:
    helm.sh/hook: post-install
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: {{ $check.backoffLimit }}
  template:
    metadata: {labels: *labels}
    spec:
      restartPolicy: OnFailure
      serviceAccountName: {{ $name }}
      {{- include "cert-manager.pod" (list . "startupapicheck" $check) | nindent 6 }}
          args: [--wait={{ $check.timeout }}]
{{- end }}
