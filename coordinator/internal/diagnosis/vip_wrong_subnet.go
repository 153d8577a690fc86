package diagnosis

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// VIPWrongSubnet is raised when the VIP is not on the nodes' network.
const VIPWrongSubnet finding.Code = "VIPWrongSubnet"

func vipWrongSubnet() Rule {
	return Rule{Code: VIPWrongSubnet, Check: func(in Input) []Suspicion {
		vip, check := in.Spec.Network.VIP, in.check()
		subnet := check.Network.CIDR
		evidence := finding.Seen(sourceHarvester, check.CheckedAt, "network %s has the route %s", check.Network.Name, subnet)
		for _, node := range in.Nodes {
			if own, ok := node.Subnet(); ok && !own.Contains(vip) {
				subnet, evidence = own.Masked(), finding.Seen("talos", node.Talos.ObservedAt, "%s has the address %s", node.Name, own)
				break
			}
		}
		if !vip.IsValid() || !subnet.IsValid() || subnet.Contains(vip) {
			return nil
		}
		vipSubnet, _ := vip.Prefix(subnet.Bits()) // both are IPv4
		return []Suspicion{{Finding: finding.Finding{
			Severity: finding.Blocker, Subject: vip.String(), Evidence: []finding.Evidence{evidence},
			Summary: fmt.Sprintf("the VIP is in %s and the nodes are in %s, so nothing would ever ask for it by ARP", vipSubnet, subnet),
			Remedy:  fmt.Sprintf("Set network.vip to a free address in %s, and run `furrow up` again.", subnet),
		}}}
	}}
}
