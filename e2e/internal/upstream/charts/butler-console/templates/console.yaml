{{- $name := include "lab.fullname" . }}{{ $admin := .Values.server.auth.platform }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}
---
# As upstream, this makes the release depend on Steward's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }}-steward-restart, namespace: steward-system}
rules: [{apiGroups: [apps], resources: [deployments], verbs: [get, patch]}]
{{- if and $admin.enabled (not $admin.existingSecret) }}
{{- $stored := lookup "v1" "Secret" .Release.Namespace (print $name "-admin") | dig "data" "admin-password" "" }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}-admin, namespace: {{ .Release.Namespace }}, annotations: {helm.sh/resource-policy: keep}}
data:
  admin-password: {{ coalesce (b64enc $admin.adminPassword) $stored (randAlphaNum 24 | b64enc) | quote }}
  password-hash: ""
{{- end }}
{{- range $component, $probe := dict "server" "/readyz" "frontend" "/health" }}
{{- $values := index $.Values $component }}
{{- $labels := dict "app.kubernetes.io/name" "butler-console" "app.kubernetes.io/instance" $.Release.Name "app.kubernetes.io/component" $component }}
---
{{ include "lab.service" (list $ (print $name "-" $component) $labels $values.service.port 8080) }}
---
{{ include "lab.deployment" (list $ (print $name "-" $component) $labels $values) }}
          {{- include "lab.probes" (list $ (dict "port" 8080 "path" $probe) 5 10) | nindent 10 }}
          {{- if and (eq $component "server") $admin.enabled }}
          env:
            - {name: BUTLER_ADMIN_USERNAME, value: {{ quote $admin.adminUsername }}}
            - name: BUTLER_ADMIN_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ $admin.existingSecret | default (print $name "-admin") }}, key: {{ $admin.existingSecretKey }}}}
            {{- with $values.auth.existingSecret }}
            - name: BUTLER_JWT_SECRET
              valueFrom: {secretKeyRef: {name: {{ . }}, key: jwt-secret}}
            {{- end }}
          {{- end }}
{{- end }}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: {{ $name }}, namespace: {{ $.Release.Namespace }}, annotations: {{ toJson .annotations }}}
spec:
  {{- with .className }}
  ingressClassName: {{ . }}
  {{- end }}
  tls: {{ toJson .tls }}
  rules:
    {{- range .hosts }}
    - host: {{ quote .host }}
      http:
        paths:
          {{- range .paths }}
          {{- $component := eq .service "server" | ternary "server" "frontend" }}
          - path: {{ .path }}
            pathType: {{ .pathType }}
            backend: {service: {name: {{ $name }}-{{ $component }}, port: {number: {{ (index $.Values $component).service.port }}}}}
          {{- end }}
    {{- end }}
{{- end }}
{{- end }}
