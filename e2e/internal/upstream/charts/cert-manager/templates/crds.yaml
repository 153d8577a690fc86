{{- if and .Values.installCRDs .Values.crds.enabled }}
{{- fail "installCRDs is deprecated, and cannot be set together with crds.enabled" }}
{{- end }}
{{- if or .Values.installCRDs .Values.crds.enabled }}
{{- $annotations := .Values.crds.keep | ternary (dict "helm.sh/resource-policy" "keep") dict }}
{{- range list "Certificate" "CertificateRequest" "Issuer" "ClusterIssuer" }}
---
{{ include "lab.crd" (list "cert-manager.io" "v1" . (print (lower .) "s") (eq . "ClusterIssuer" | ternary "Cluster" "Namespaced") $annotations) }}
{{- end }}
{{- end }}
