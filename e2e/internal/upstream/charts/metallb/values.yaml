crds: {enabled: true, validationFailurePolicy: Fail}
controller:
  enabled: true
  image: {repository: quay.io/metallb/controller, tag: ""}
  readinessProbe: {initialDelaySeconds: 10, periodSeconds: 10}
speaker:
  enabled: true
  tolerateMaster: true
  ignoreExcludeLB: false
  tolerations: []
  image: {repository: quay.io/metallb/speaker, tag: ""}
  readinessProbe: {initialDelaySeconds: 10, periodSeconds: 10}
