# With no artifact, the operator takes the newest Flux that it has built in, and downloads no manifests.
distribution:
  version: {{ json .Version }}
  registry: ghcr.io/fluxcd
{{- with .Addons.GitOps }}
{{- if .URL }}

sync:
  kind: GitRepository
  url: {{ json .URL }}
  ref: {{ json $.GitRef }}
  path: {{ json (or .Path ".") }}
{{- if $.GitFiles }}
  pullSecret: flux-system
{{- end }}
{{- end }}
{{- end }}
{{- with .ProxyPatch }}

kustomize:
  patches:
    - target: {kind: Deployment, name: source-controller}
      patch: {{ json . }}
{{- end }}
