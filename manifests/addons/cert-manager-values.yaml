crds:
  enabled: true

# This hook would hold the install until the pods run. Furrow makes the same check itself.
startupapicheck:
  enabled: false

webhook:
  timeoutSeconds: 10
