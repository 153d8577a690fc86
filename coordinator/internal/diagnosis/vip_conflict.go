package diagnosis

import (
	"fmt"
	"net/netip"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// VIPConflict is raised when a machine that should not have the VIP answers for it.
const VIPConflict finding.Code = "VIPConflict"

func vipConflict() Rule {
	return Rule{Code: VIPConflict, Check: func(in Input) []Suspicion {
		vip := in.Spec.Network.VIP
		f := finding.Finding{
			Severity: finding.Blocker, Subject: vip.String(),
			Remedy: "Take the address from that machine, and keep it out of the DHCP range. " +
				"To use another VIP, destroy the cluster and change network.vip.",
		}
		if strangers := in.Strangers(vip); len(strangers) > 0 {
			f.Summary = fmt.Sprintf("another machine, %s, answers for the VIP", strangers[0].MAC)
			if !in.Record.Bootstrap.Latched {
				f.Summary += "; etcd is not bootstrapped until it stops"
			}
			f.Evidence = strangerEvidence(strangers)
		} else if node, _, leased := in.leasedFrom(func(a netip.Addr) bool { return a == vip }); leased {
			f.Summary, f.Evidence = "DHCP gave the VIP to "+node.Name+" as its own address", in.leaseEvidence(node, vip)
			f.Remedy = "Set network.vip to an address outside the DHCP range and run `furrow up` again, or take it out of the range and restart the VM."
		} else {
			return nil
		}
		return []Suspicion{{Finding: f}}
	}}
}
