replicaCount: 2
image: {repository: ghcr.io/butlerdotdev/butler-controller, tag: ""}
podSecurityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
controller: {webhooksEnabled: false}
certManager: {issuerRef: {}, installSelfSignedIssuer: false}
podDisruptionBudget: {enabled: true, minAvailable: 1}
