installCRDs: true
image: {repository: ghcr.io/controlplaneio-fluxcd/flux-operator, tag: ""}
securityContext:
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
