{{- $name := include "lab.fullname" . }}{{ $service := print $name "-webhook-service" }}{{ $group := "steward.butlerlabs.dev" }}
{{- $labels := dict "app.kubernetes.io/name" "steward" "app.kubernetes.io/instance" .Release.Name "app.kubernetes.io/component" "controller-manager" }}
{{ include "lab.account" (list . .Values.serviceAccount.name "steward.butlerlabs.dev * read" "apiextensions.k8s.io customresourcedefinitions get") }}
---
{{ include "lab.service" (list . $service $labels 443 9443) }}
---
{{ include "lab.deployment" (list . $name $labels .Values) }}
          args: [--leader-elect, --datastore={{ .Values.defaultDatastoreName }}]
          {{- include "lab.probes" (list . (dict "port" 8081 "path" "/readyz") 5 10) | nindent 10 }}
          volumeMounts: [{name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}]
      volumes: [{name: cert, secret: {secretName: {{ $name }}-webhook-server-cert}}]
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: {{ $name }}-selfsigned-issuer, namespace: {{ .Release.Namespace }}}
spec: {selfSigned: {}}
---
{{ include "lab.certificate" (list . (print $name "-serving-cert") (dict
  "secretName" (print $name "-webhook-server-cert") "dnsNames" (list (print $service "." .Release.Namespace ".svc"))
  "issuerRef" (dict "kind" "Issuer" "name" (print $name "-selfsigned-issuer")))) }}
{{- range $kind := list "Mutating" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: {{ $name }}-{{ lower $kind }}-webhook-configuration
  annotations: {cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ $name }}-serving-cert}
webhooks:
{{ include "lab.webhook" (list $ $service $group (print (lower $kind | trunc 1) "tenantcontrolplane.kb.io") "tenantcontrolplanes" "CREATE, UPDATE") }}
{{- if eq $kind "Validating" }}
{{ include "lab.webhook" (list $ $service $group "vdatastore.kb.io" "datastores" "CREATE, UPDATE, DELETE") }}
{{- end }}
{{- end }}
