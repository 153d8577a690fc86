server:
  replicaCount: 1
  image: {repository: ghcr.io/butlerdotdev/butler-server, tag: 0.22.0}
  podSecurityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
  service: {port: 8080}
  auth:
    existingSecret: ""
    platform: {enabled: true, adminUsername: admin, adminPassword: "", existingSecret: "", existingSecretKey: admin-password}
frontend:
  replicaCount: 1
  image: {repository: ghcr.io/butlerdotdev/butler-console, tag: 0.16.1}
  podSecurityContext: {seccompProfile: {type: RuntimeDefault}}
  securityContext: {allowPrivilegeEscalation: false}
  service: {port: 80}
ingress:
  enabled: false
  className: ""
  annotations: {}
  tls: []
  hosts:
    - host: butler.local
      paths: [{path: /api, pathType: Prefix, service: server}, {path: /, pathType: Prefix, service: frontend}]
