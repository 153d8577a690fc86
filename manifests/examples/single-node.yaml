# One VM that runs both the control plane and the workloads: for trying things out.
# Change the addresses and the providerConfig block to suit your Harvester, then:
#
#   furrow validate -f single-node.yaml
#   furrow up -f single-node.yaml
#
# docs/configuration.md lists every key.
provider: harvester

cluster:
  name: demo-single # the VM is demo-single-cp-0
  topology: single-node
  controlPlane:
    replicas: 1
    cpu: 4
    memoryMB: 8192
    diskGB: 50 # the system disk
    extraDisks:
      - sizeGB: 50 # Longhorn keeps its volumes here

# The VIP and the pool must be free addresses on the VM network, outside its DHCP range.
network:
  vip: 10.40.0.230 # the Kubernetes API
  loadBalancerPool: # for Services of type LoadBalancer
    start: 10.40.0.240
    end: 10.40.0.250

# Both must match the image named below. Longhorn needs the iscsi-tools extension in it.
talos:
  version: v1.12.1
  schematic: dc7b152cb3ea99b821fcb7340ce7168313ce393d663740b791c36f6e95fc8586

addons:
  console:
    enabled: true
    # Butler's console has cluster-admin. This serves it over plain HTTP: set tls, or leave it out, on a shared network.
    ingress:
      enabled: true
      className: traefik

providerConfig:
  harvester:
    kubeconfigPath: ~/.butler/harvester-kubeconfig
    namespace: default
    networkName: default/vlan40-workloads # a VM network with DHCP
    imageName: default/image-5rs6d # the object's name, not its display name
