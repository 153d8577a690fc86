apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: furrow-webhook-test
  namespace: cert-manager
spec:
  selfSigned: {}
