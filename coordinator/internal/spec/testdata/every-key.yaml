provider: harvester
cluster:
  name: full
  topology: ha
  controlPlane:
    replicas: 5
    cpu: 4
    memoryMB: 8192
    diskGB: 50
    extraDisks:
      - sizeGB: 10
        storageClass: slow
  workers:
    replicas: 2
    cpu: 8
    memoryMB: 16384
    diskGB: 60
    extraDisks:
      - sizeGB: 100
        storageClass: fast
      - sizeGB: 200
network:
  podCIDR: 172.16.0.0/16
  serviceCIDR: 172.17.0.0/16
  vip: 192.0.2.5
  loadBalancerPool:
    start: 192.0.2.10
    end: 192.0.2.20
  mtu: 9000
  jumboFrames: true
talos:
  version: v1.12.6
  schematic: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  timeServers:
    - ntp.example.com
    - 192.0.2.1
kubernetes:
  version: 1.35.0
addons:
  cni:
    type: none
  storage:
    type: longhorn
  loadBalancer:
    type: metallb
    addressPool: 192.0.2.30-192.0.2.40
  gitOps:
    type: flux
  capi:
    enabled: true
    version: v1.9.4
  butlerController:
    enabled: true
    version: latest
    image: registry.example.com/butler/controller
  console:
    enabled: true
    version: 0.14.1
    ingress:
      enabled: true
      host: console.example.com
      className: traefik
      tls: true
      tlsSecretName: console-tls
    auth:
      adminPassword: s3cret-password
      jwtSecret: s3cret-key
agent:
  mode: daemonset
images:
  registry: registry.example.com:5000/furrow
  advertiseAddress: 203.0.113.7
diagnosis:
  deadlines:
    vm: 10m
  holdOffs:
    vm: 45s
controlPlaneExposure:
  mode: Gateway
  hostname: "*.k8s.example.com"
  ingressClassName: traefik
  controllerType: traefik
  gatewayRef: gateways/tenants
multiTenancyMode: Enforced
networkPool:
  name: underlay
  cidr: 198.51.100.0/24
  reserved:
    - cidr: 198.51.100.0/28
      description: Routers & <switches>, Zürich
  tenantAllocation:
    start: 198.51.100.32
    end: 198.51.100.250
    defaults:
      lbPoolPerTenant: 8
      nodesPerTenant: 5
providerNetwork:
  mode: ipam
  poolRefs:
    - name: underlay
      priority: 1
  gateway: 198.51.100.1
  dnsServers:
    - 198.51.100.2
  subnet: 198.51.100.0/24
  loadBalancer:
    allocationMode: elastic
    initialPoolSize: 2
    defaultPoolSize: 8
    growthIncrement: 2
  quotaPerTenant:
    maxLoadBalancerIPs: 16
    maxNodeIPs: 20
providerConfig:
  harvester:
    kubeconfigPath: ../keys/harvester.yaml
    namespace: vms
    networkName: default/vlan
    imageName: talos-v1.12.6
  nutanix:
    password: s3cret-nutanix
  proxmox:
    node: one
  gcp:
    region: one
  aws:
    region: one
  azure:
    location: one
