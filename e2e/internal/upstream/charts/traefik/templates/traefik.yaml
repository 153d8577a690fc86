{{- $name := include "lab.fullname" . }}
{{- $labels := dict "app.kubernetes.io/name" "traefik" "app.kubernetes.io/instance" (print .Release.Name "-" .Release.Namespace) | toJson }}
{{ include "lab.account" (list . $name "networking.k8s.io ingresses,ingressclasses read" "networking.k8s.io ingresses/status patch" "core services,secrets read" "discovery.k8s.io endpointslices read") }}
---
apiVersion: apps/v1
kind: {{ .Values.deployment.kind }}
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace }}, labels: {{ $labels }}}
spec:
  {{- if eq .Values.deployment.kind "Deployment" }}
  replicas: {{ .Values.deployment.replicas }}
  {{- end }}
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata: {labels: {{ $labels }}}
    spec:
      serviceAccountName: {{ $name }}
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      {{- include "lab.placement" .Values | nindent 6 }}
      containers:
        - name: {{ $name }}
          {{- with .Values.image }}
          image: {{ .registry }}/{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}
          {{- end }}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          args:
            - --providers.kubernetesingress.ingressendpoint.publishedservice={{ .Release.Namespace }}/{{ $name }}
            {{- range $port, $config := .Values.ports }}
            {{- if $config.port }}
            - --entryPoints.{{ $port }}.address=:{{ $config.port }}/tcp
            {{- end }}
            {{- end }}
          ports:
            {{- range $port, $config := .Values.ports }}
            {{- if $config.port }}
            - {name: {{ $port }}, containerPort: {{ $config.port }}}
            {{- end }}
            {{- end }}
          {{- with .Values.readinessProbe }}
          {{- include "lab.probes" (list $ (dict "port" "traefik" "path" "/ping") .initialDelaySeconds .periodSeconds) | nindent 10 }}
          {{- end }}
{{- with .Values.service }}
{{- if .enabled }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}, namespace: {{ $.Release.Namespace }}, labels: {{ $labels }}, annotations: {{ toJson .annotations }}}
spec:
  {{- toYaml .spec | nindent 2 }}
  selector: {{ $labels }}
  ports:
    {{- range $port, $config := $.Values.ports }}
    {{- if ($config.expose).default }}
    - {name: {{ $port }}, port: {{ $config.exposedPort | default $config.port }}, targetPort: {{ $port }}}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
{{- with .Values.ingressClass }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: {{ .name | default $name }}
  labels: {{ $labels }}
  annotations: {ingressclass.kubernetes.io/is-default-class: {{ quote .isDefaultClass }}}
spec: {controller: traefik.io/ingress-controller}
{{- end }}
{{- end }}
