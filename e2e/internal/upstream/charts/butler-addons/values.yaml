config:
  enabled: true
  multiTenancy: {mode: Optional}
  defaultNamespace: butler-tenants
  bootstrapAdmin: {enabled: true, username: admin, email: admin@localhost}
platform: {enabled: true}
