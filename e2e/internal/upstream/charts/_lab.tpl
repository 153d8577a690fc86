{{/* Helpers that every stand-in chart gets. Those with several arguments take a list. */}}

{{- define "lab.fullname" -}}
{{- $name := .Values.nameOverride | default .Chart.Name -}}
{{- .Values.fullnameOverride | default (contains $name .Release.Name | ternary .Release.Name (print .Release.Name "-" $name)) -}}
{{- end }}

{{/* ROOT NAME RULES: a service account with a cluster role. Each rule is "GROUP RESOURCES VERBS", and core is the core group. */}}
{{- define "lab.account" -}}
{{- $namespace := (first .).Release.Namespace }}{{ $name := index . 1 -}}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}, namespace: {{ $namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}}
rules:
{{- range slice . 2 }}
{{- $rule := splitList " " . }}
  - apiGroups: [{{ eq (first $rule) "core" | ternary "" (first $rule) | quote }}]
    resources: {{ index $rule 1 | splitList "," | toJson }}
    verbs: {{ index $rule 2 | replace "read" "get,list,watch" | splitList "," | toJson }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $namespace }}}
{{- end }}

{{/* Where a pod may run, from a component's values. */}}
{{- define "lab.placement" -}}
nodeSelector: {{ .nodeSelector | default dict | toJson }}
tolerations: {{ .tolerations | default list | toJson }}
affinity: {{ .affinity | default dict | toJson }}
{{- end }}

{{/*
ROOT HTTPGET DELAY PERIOD: a container's probes. The realistic profile has upstream's initial delay. The fast one
has a startup probe instead, which finds the container ready within a second and then costs nothing.
*/}}
{{- define "lab.probes" -}}
{{- $realistic := eq (index (first .).Chart.Annotations "lab-profile") "realistic" -}}
readinessProbe:
  httpGet: {{ index . 1 | toJson }}
  initialDelaySeconds: {{ $realistic | ternary (index . 2) 0 }}
  periodSeconds: {{ index . 3 }}
  timeoutSeconds: 5
{{- if or (not $realistic) (eq (int (index . 2)) 0) }}
startupProbe:
  httpGet: {{ index . 1 | toJson }}
  periodSeconds: 1
  failureThreshold: 600
{{- end }}
{{- end }}

{{/* GROUP VERSION KIND PLURAL SCOPE: a CRD that takes any fields. A sixth argument gives its annotations. */}}
{{- define "lab.crd" -}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ index . 3 }}.{{ first . }}
  {{- if gt (len .) 5 }}
  annotations: {{ last . | toJson }}
  {{- end }}
spec:
  group: {{ first . }}
  names: {kind: {{ index . 2 }}, plural: {{ index . 3 }}}
  scope: {{ index . 4 }}
  versions:
    - name: {{ index . 1 }}
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end }}

{{/* The CRDs that the lab puts in a chart's definitions directory. */}}
{{- define "lab.definitions" -}}
{{- range $_, $definition := .Files.Glob "definitions/*.yaml" }}
---
{{ toString $definition }}
{{- end }}
{{- end }}

{{/* ROOT NAME LABELS VALUES: a Deployment, up to the fields that its one container adds. VALUES has replicaCount and image. */}}
{{- define "lab.deployment" -}}
{{- $root := first . }}{{ $name := index . 1 }}{{ $labels := index . 2 | toJson }}{{ $values := last . -}}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}, namespace: {{ $root.Release.Namespace }}, labels: {{ $labels }}}
spec:
  replicas: {{ hasKey $values "replicaCount" | ternary $values.replicaCount 1 }}
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata: {labels: {{ $labels }}, annotations: {{ $values.podAnnotations | default dict | toJson }}}
    spec:
      serviceAccountName: {{ ($root.Values.serviceAccount).name | default (include "lab.fullname" $root) }}
      securityContext: {{ $values.podSecurityContext | default dict | toJson }}
      {{- include "lab.placement" $root.Values | nindent 6 }}
      containers:
        - name: {{ get (index . 2) "app.kubernetes.io/component" | default "manager" | trimPrefix "controller-" }}
          image: {{ $values.image.repository }}:{{ $values.image.tag | default $root.Chart.AppVersion }}
          securityContext: {{ $values.securityContext | default dict | toJson }}
{{- end }}

{{/* ROOT NAME LABELS PORT TARGETPORT */}}
{{- define "lab.service" -}}
apiVersion: v1
kind: Service
metadata: {name: {{ index . 1 }}, namespace: {{ (first .).Release.Namespace }}, labels: {{ index . 2 | toJson }}}
spec:
  selector: {{ index . 2 | toJson }}
  ports: [{name: {{ eq (int (index . 3)) 443 | ternary "webhook" "http" }}, port: {{ index . 3 }}, targetPort: {{ last . }}}]
{{- end }}

{{/* ROOT NAME SPEC: a cert-manager Certificate. */}}
{{- define "lab.certificate" -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: {{ index . 1 }}, namespace: {{ (first .).Release.Namespace }}}
spec: {{ last . | toJson }}
{{- end }}

{{/* ROOT SERVICE GROUP NAME RESOURCE OPERATIONS: an entry of a configuration's webhooks, which fails closed. */}}
{{- define "lab.webhook" -}}
- name: {{ index . 3 }}
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: None
  clientConfig: {service: {name: {{ index . 1 }}, namespace: {{ (first .).Release.Namespace }}, path: /{{ index . 4 }}}}
  rules: [{apiGroups: [{{ index . 2 }}], apiVersions: [v1alpha1], resources: [{{ index . 4 }}], operations: [{{ last . }}]}]
{{- end }}
