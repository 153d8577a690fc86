{{- $name := include "lab.fullname" . }}
{{- $labels := dict "app.kubernetes.io/name" "hello" "app.kubernetes.io/instance" .Release.Name "app.kubernetes.io/component" "hello" }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}
data: {message: {{ quote .Values.message }}}
---
{{ include "lab.service" (list . $name $labels 80 8080) }}
---
{{ include "lab.deployment" (list . $name $labels .Values) }}
          env: [{name: MESSAGE, value: {{ quote .Values.message }}}]
          {{- include "lab.probes" (list . (dict "port" 8080 "path" "/") 0 10) | nindent 10 }}
{{- with .Values.ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: {{ $name }}, namespace: {{ $.Release.Namespace }}}
spec:
  rules:
    - host: {{ quote . }}
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: {{ $name }}, port: {name: http}}}}]
{{- end }}
