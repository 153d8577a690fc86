{{- if .Values.configInline }}
{{- fail "configInline is no longer supported" }}
{{- end }}
{{- if .Values.controller.enabled }}
{{ include "lab.account" (list . (print (include "lab.fullname" .) "-controller") "core services,services/status,secrets,events read,create,update,patch" "metallb.io * read,patch" "admissionregistration.k8s.io validatingwebhookconfigurations read,patch") }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "metallb.pods" (list . "controller" .Values.controller) }}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
      securityContext: {runAsNonRoot: true, runAsUser: 65534, fsGroup: 65534}
{{- end }}
