{{/* VALUES SUFFIX HOOK: a hook's Job, up to its containers. */}}
{{- define "steward.job" -}}
{{- $name := (first .).fullnameOverride -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-{{ index . 1 }}
  annotations: {helm.sh/hook: {{ last . }}, helm.sh/hook-weight: "10", helm.sh/hook-delete-policy: "hook-succeeded,before-hook-creation,hook-failed"}
spec:
  template:
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "lab.placement" (first .).jobs | nindent 6 }}
{{- end }}

{{- with index .Values "steward-etcd" }}
{{- if .deploy }}
{{- $name := .fullnameOverride }}{{ $kubectl := print .jobs.kubectl.image ":" .jobs.kubectl.tag }}
{{- $hook := dict "helm.sh/hook" "pre-install,post-install,pre-delete" "helm.sh/hook-delete-policy" "hook-succeeded,before-hook-creation,hook-failed" | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}, annotations: {helm.sh/hook: pre-install}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }}-gen-certs-role, annotations: {{ $hook }}}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create, delete]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name }}-gen-certs-rolebinding, annotations: {{ $hook }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-gen-certs-role}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace }}}]
{{- if .selfSignedCertificates.enabled }}
---
{{ include "steward.job" (list . "setup-1" "pre-install") }}
      initContainers:
        - name: cfssl
          image: {{ .jobs.cfssl.image }}:{{ .jobs.cfssl.tag | default "latest" }}
      containers:
        - name: kubectl
          image: {{ $kubectl }}
          args: [certificates, {{ $name }}]
{{- end }}
---
{{ include "steward.job" (list . "setup-2" "post-install") }}
      initContainers:
        - name: kubectl
          image: {{ $kubectl }}
          args: [rollout, {{ $name }}]
      containers:
        - name: etcd-client
          image: {{ .jobs.etcd.image }}:{{ .jobs.etcd.tag }}
{{- if not .certManager.enabled }}
---
{{ include "steward.job" (list . "teardown" "pre-delete") }}
      containers:
        - name: kubectl
          image: {{ $kubectl }}
          args: [teardown, {{ $name }}]
{{- end }}
{{- end }}
{{- end }}
