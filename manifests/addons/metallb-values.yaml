speaker:
  # Addresses are announced by ARP, which needs no BGP daemon.
  frr:
    enabled: false
  # Talos labels control planes as excluded from load balancers. Without workers they have to announce.
  ignoreExcludeLB: {{ eq .Workers 0 }}
