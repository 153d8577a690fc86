package diagnosis

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// NetworkUnusable is raised when Harvester itself says that VMs cannot use the network.
const NetworkUnusable finding.Code = "NetworkUnusable"

func networkUnusable() Rule {
	return Rule{Code: NetworkUnusable, Check: func(in Input) []Suspicion {
		check := in.check()
		network := check.Network
		f := finding.Finding{Severity: finding.Blocker, Subject: network.Name}
		var fact string
		switch {
		case !network.Found:
			return nil
		case network.StorageNetwork:
			f.Summary, fact = "this is Harvester's storage network, which VMs must not use", "it has the storage network's annotation"
			f.Remedy = "Set providerConfig.harvester.networkName to a VM network."
		case !network.Ready:
			f.Summary, fact = fmt.Sprintf("its cluster network %s is not ready", network.ClusterNetwork), "its ready label is false"
			f.Remedy, f.WaitingHelps = "Check the cluster network's uplink configuration in Harvester.", true
		case network.Connectivity == "DHCP failed" && !in.Record.Configuring && in.Spec.Network.Addressing == spec.DHCP:
			f.Severity = finding.Warning
			f.Summary, fact = "Harvester's last DHCP probe of it failed, so the VMs may get no address", "its route's connectivity is \"DHCP failed\""
			f.Remedy = "Check that a DHCP server serves the VLAN, and that the switch ports carry it."
		default:
			return nil
		}
		f.Evidence = []finding.Evidence{finding.Seen(sourceHarvester, check.CheckedAt, "%s", fact)}
		return []Suspicion{{Finding: f}}
	}}
}
