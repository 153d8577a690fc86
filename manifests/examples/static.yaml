# A network with no DHCP, Talos's own VIP, and a pool that only stores data. Furrow imports the Talos image.
# Change the addresses and the providerConfig block to suit your Harvester. See docs/networks.md.
cluster:
  name: demo-static
  controlPlane:
    cpu: 4
    memoryMB: 8192
    diskGB: 50
    addresses: [10.40.0.21/24, 10.40.0.22/24, 10.40.0.23/24]
  workers:
    replicas: 2
    cpu: 4
    memoryMB: 8192
    diskGB: 50
    addresses: [10.40.0.31/24, 10.40.0.32/24, 10.40.0.33/24] # one to grow into
  workerPools:
    - name: storage # the VMs are demo-static-storage-0 and demo-static-storage-1
      replicas: 2
      cpu: 2
      memoryMB: 4096
      diskGB: 40
      extraDisks:
        - sizeGB: 200
      addresses: [10.40.0.41/24, 10.40.0.42/24]
      labels:
        example.com/tier: storage
      taints:
        - {key: dedicated, value: storage, effect: NoSchedule}

network:
  addressing: static
  gateway: 10.40.0.1
  dnsServers: [10.40.0.1]
  vip: 10.40.0.232
  vipMode: talos
  loadBalancerPool:
    start: 10.40.0.240
    end: 10.40.0.250

talos:
  patches:
    - pool: worker
      patch:
        machine:
          kubelet:
            extraConfig:
              maxPods: 200

providerConfig:
  harvester:
    kubeconfigPath: ~/.butler/harvester-kubeconfig
    networkName: default/vlan40-workloads
