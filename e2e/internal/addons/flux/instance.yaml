apiVersion: v1
kind: ServiceAccount
metadata: {name: flux, namespace: {{ .Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cluster-reconciler-{{ .Namespace }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: flux, namespace: {{ .Namespace }}}]
{{- range $name, $tag := .Images }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}, namespace: {{ $.Namespace }}, labels: {app.kubernetes.io/part-of: flux}}
spec:
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata: {labels: {app: {{ $name }}}}
    spec:
      serviceAccountName: flux
      # The lab has no cluster DNS.
      dnsPolicy: Default
      containers:
        - name: manager
          image: {{ $.Spec.Distribution.Registry }}/{{ $name }}:{{ $tag }}
          env: [{name: RUNTIME_NAMESPACE, value: {{ $.Namespace }}}]
          securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
{{- end }}
{{- with .Spec.Sync }}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: {{ .Kind }}
metadata: {name: {{ or .Name $.Namespace }}, namespace: {{ $.Namespace }}}
spec:
  interval: 1m
  url: {{ .URL }}
  ref:
    {{ if eq .Kind "GitRepository" }}name{{ else }}tag{{ end }}: {{ .Ref }}
  {{- with .PullSecret }}
  secretRef: {name: {{ . }}}
  {{- end }}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: {{ or .Name $.Namespace }}, namespace: {{ $.Namespace }}}
spec:
  interval: 10m0s
  path: {{ .Path }}
  prune: true
  sourceRef: {kind: {{ .Kind }}, name: {{ or .Name $.Namespace }}}
{{- end }}
