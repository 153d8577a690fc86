# The keys for pools and sites. The tests write the files that it names.
cluster:
  name: site
  controlPlane:
    replicas: 3
    cpu: 4
    memoryMB: 8192
    diskGB: 50
    extraDisks:
      - sizeGB: 10
    storageClass: slow
    addresses: [192.0.2.21/24, 192.0.2.22/24, 192.0.2.23/24]
    macs: ["02:00:00:00:00:21", "02-00-00-00-00-22", "02:00:00:00:00:2A"]
  workers:
    replicas: 1
    cpu: 4
    memoryMB: 8192
    diskGB: 50
    extraDisks:
      - sizeGB: 50
    storageClass: slow
    addresses: [192.0.2.31/24, 192.0.2.32/24]
    macs: ["02:00:00:00:00:31"]
    labels:
      Tier: Web
    taints:
      - key: busy
        value: often
        effect: PreferNoSchedule
  workerPools:
    - name: disks
      replicas: 1
      cpu: 2
      memoryMB: 4096
      diskGB: 40
      storageClass: fast
      extraDisks:
        - sizeGB: 100
          storageClass: fastest
        - sizeGB: 200
      addresses: [192.0.2.41/24]
      macs: ["02:00:00:00:00:41"]
      labels:
        Tier: Storage
        node.kubernetes.io/storage: ""
      taints:
        - key: dedicated
          value: storage
          effect: NoSchedule
network:
  vip: 192.0.2.5
  loadBalancerPool:
    start: 192.0.2.10
    end: 192.0.2.20
  addressing: static
  gateway: 192.0.2.1
  dnsServers: [192.0.2.2]
  vipMode: talos
  proxy:
    http: http://proxy.example.com:3128
    https: http://user:hunter2@proxy.example.com:3128
    noProxy: [.example.com]
  caRoots: [ca.pem]
talos:
  discoveryService: https://discovery.example.com
  patches:
    - role: worker
      pool: disks
      node: site-disks-0
      patch:
        machine:
          sysctls:
            vm.max_map_count: "262144"
registries:
  mirrors:
    - registry: "*"
      endpoints: [https://mirror.example.com/v2/all]
      overridePath: true
      skipFallback: true
  hosts:
    - host: mirror.example.com
      caFile: ca.pem
      certFile: ca.pem
      keyFile: key.pem
      insecureSkipVerify: true
      username: nodes
      passwordFile: password
healing:
  replaceUnhealthy: true
  after: 20m
addons:
  platform:
    type: none
providerConfig:
  harvester:
    kubeconfigPath: harvester.yaml
    networkName: default/vlan
