apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: furrowclusters.furrow.dev
spec:
  group: furrow.dev
  scope: Namespaced
  names:
    kind: FurrowCluster
    listKind: FurrowClusterList
    plural: furrowclusters
    singular: furrowcluster
    shortNames: [furrow]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Owner, type: string, jsonPath: .status.owner}
        - {name: Nodes, type: string, jsonPath: .status.readyNodes}
        - {name: Agents, type: string, jsonPath: .status.connectedAgents}
        - {name: Blockers, type: integer, jsonPath: .status.blockers}
        - {name: Coordinator, type: string, jsonPath: .status.coordinator}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A cluster that manages itself. Deleting this resource deletes no machine.
          type: object
          required: [spec, record]
          properties:
            spec:
              description: The resolved cluster file. The coordinator checks each edit, and reports one that it refuses.
              type: object
              x-kubernetes-preserve-unknown-fields: true
            approvedRemovals:
              description: UIDs of VMs that may be deleted, with their disks, once the spec no longer has their nodes.
              type: array
              items: {type: string}
            approvedReplacements:
              description: UIDs of VMs that are to be deleted, with their disks, and made anew.
              type: array
              items: {type: string}
            record:
              description: What the coordinator must remember. Only the coordinator writes it.
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              description: The state that the leading coordinator observes.
              type: object
              x-kubernetes-preserve-unknown-fields: true
