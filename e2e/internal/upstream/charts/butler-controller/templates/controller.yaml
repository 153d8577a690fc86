{{- $name := include "lab.fullname" . }}{{ $cert := print $name "-webhook-cert" }}
{{- $labels := dict "app.kubernetes.io/name" "butler-controller" "app.kubernetes.io/instance" .Release.Name }}
{{ include "lab.account" (list . $name "apiextensions.k8s.io customresourcedefinitions get") }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}
spec: {minAvailable: {{ .Values.podDisruptionBudget.minAvailable }}, selector: {matchLabels: {{ toJson $labels }}}}
{{- end }}
---
{{ include "lab.deployment" (list . $name $labels .Values) }}
          {{- include "lab.probes" (list . (dict "port" 8081 "path" "/readyz") 5 10) | nindent 10 }}
{{- if .Values.controller.webhooksEnabled }}
          volumeMounts: [{name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}]
      volumes: [{name: cert, secret: {secretName: {{ $cert }}}}]
---
{{ include "lab.service" (list . (print $name "-webhook") $labels 443 9443) }}
---
{{ include "lab.certificate" (list . $cert (dict "secretName" $cert "dnsNames" (list (print $name "-webhook." .Release.Namespace ".svc"))
  "issuerRef" (.Values.certManager.issuerRef | default (dict "kind" "ClusterIssuer" "name" "selfsigned-issuer")))) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  annotations: {cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $cert }}}
webhooks:
{{- range list "tenantcluster" "team" "networkpool" "providerconfig" }}
{{ include "lab.webhook" (list $ (print $name "-webhook") "butler.butlerlabs.dev" (print "v" . ".kb.io") (print . "s") "CREATE, UPDATE") }}
{{- end }}
{{- if .Values.certManager.installSelfSignedIssuer }}
---
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata: {name: selfsigned-issuer}
spec: {selfSigned: {}}
{{- end }}
{{- end }}
