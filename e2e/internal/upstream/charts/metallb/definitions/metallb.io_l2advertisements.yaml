apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: l2advertisements.metallb.io}
spec:
  group: metallb.io
  names: {kind: L2Advertisement, plural: l2advertisements}
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              properties:
                interfaces: {type: array, items: {type: string}}
                ipAddressPools: {type: array, items: {type: string}}
                ipAddressPoolSelectors: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
                nodeSelectors: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
