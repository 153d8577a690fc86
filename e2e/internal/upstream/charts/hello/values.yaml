message: hello
replicaCount: 1
image: {repository: oci.lab.internal/hello, tag: ""}
podSecurityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
ingress: {host: ""}
