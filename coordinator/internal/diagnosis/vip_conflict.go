package diagnosis

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// VIPConflict is raised when a machine that is not ours answers for the VIP.
const VIPConflict finding.Code = "VIPConflict"

func vipConflict() Rule {
	return Rule{Code: VIPConflict, Check: func(in Input) []Suspicion {
		vip := in.Spec.Network.VIP
		strangers := in.Strangers(vip)
		if len(strangers) == 0 {
			return nil
		}
		f := finding.Finding{
			Severity: finding.Blocker, Subject: vip.String(),
			Summary: fmt.Sprintf("another machine, %s, answers for the VIP", strangers[0].MAC),
			Remedy: "Take the address from that machine, and keep it out of the DHCP range. " +
				"To use another VIP, destroy the cluster and change network.vip.",
		}
		if !in.Record.Bootstrap.Latched {
			f.Summary += "; etcd is not bootstrapped until it stops"
		}
		f.Evidence = strangerEvidence(strangers)
		return []Suspicion{{Finding: f}}
	}}
}
