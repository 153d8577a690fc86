image: {registry: docker.io, repository: traefik, tag: ""}
deployment: {kind: Deployment, replicas: 1}
ingressClass: {enabled: true, isDefaultClass: true, name: ""}
readinessProbe: {initialDelaySeconds: 2, periodSeconds: 10}
ports:
  traefik: {port: 8080, exposedPort: 8080, expose: {default: false}}
  web: {port: 8000, exposedPort: 80, expose: {default: true}}
  websecure: {port: 8443, exposedPort: 443, expose: {default: true}}
service:
  enabled: true
  annotations: {}
  spec: {type: LoadBalancer}
