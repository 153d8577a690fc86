# Three control planes and two workers: the cluster outlives any one of its VMs.
# Change the addresses and the providerConfig block to suit your Harvester, then:
#
#   furrow validate -f ha.yaml
#   furrow up -f ha.yaml
#
# docs/configuration.md lists every key.
provider: harvester

cluster:
  name: demo # the VMs are demo-cp-0, demo-worker-0 and so on
  topology: ha
  controlPlane:
    replicas: 3 # an odd number, as etcd needs a majority
    cpu: 4
    memoryMB: 8192
    diskGB: 50 # the system disk
  workers:
    replicas: 2
    cpu: 4
    memoryMB: 8192
    diskGB: 50
    extraDisks:
      - sizeGB: 50 # Longhorn keeps its volumes here

# The VIP and the pool must be free addresses on the VM network, outside its DHCP range.
# The pod and Service networks must not overlap anything that the nodes need to reach.
network:
  podCIDR: 10.244.0.0/16
  serviceCIDR: 10.96.0.0/12
  vip: 10.40.0.231 # the Kubernetes API; it moves between the control planes
  loadBalancerPool: # for Services of type LoadBalancer
    start: 10.40.0.240
    end: 10.40.0.250

# Both must match the image named below. Longhorn needs the iscsi-tools extension in it.
talos:
  version: v1.12.1
  schematic: dc7b152cb3ea99b821fcb7340ce7168313ce393d663740b791c36f6e95fc8586

kubernetes:
  version: 1.34.3

# These are the defaults. A type of none leaves the addon out.
addons:
  cni:
    type: cilium
  storage:
    type: longhorn
  loadBalancer:
    type: metallb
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
