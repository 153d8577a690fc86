package diagnosis

import (
	"fmt"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
)

// AddressChanged is raised for a node that has left the address at which it took its config.
const AddressChanged finding.Code = "AddressChanged"

func addressChanged() Rule {
	return Rule{Code: AddressChanged, HoldOff: 5 * time.Second, Check: eachNode(func(in Input, node situation.Node) *Suspicion {
		old, mac := node.Record.ConfiguredAddress, node.Record.MAC
		if !old.IsValid() || node.Address == old {
			return nil
		}
		f := finding.Finding{
			Severity: finding.Blocker, Summary: fmt.Sprintf("the node with MAC %s has moved from %s to %s", mac, old, node.Address),
			Evidence: []finding.Evidence{
				finding.Seen("record", in.Now, "it took its config at %s", old),
				finding.Seen(sourceHarvester, in.Harvester.ObservedAt, "its guest agent lists %v", node.VM.Addresses),
			},
			Remedy: fmt.Sprintf("Reserve %s for %s on the DHCP server, and reboot the node or wait for its next renewal.", old, mac),
		}
		member, listed := in.EtcdMember(node.Name)
		switch {
		case !in.Spec.Network.VIP.IsValid() && node.Name == in.Record.Bootstrap.Node:
			f.Summary += ", and with no VIP the old address is the cluster's endpoint"
		case listed && !peersAt(member, node.Address):
			f.Summary += ", and etcd still looks for it at the old address"
			f.Evidence = append(f.Evidence, finding.Seen("etcd", in.Now, "its member has the peer URLs %v", member.PeerURLs))
		case node.IsControlPlane() && in.Record.Bootstrap.Latched:
			f.Summary += "; etcd and the API server were set up at the old address"
		case !node.Configured():
			f.Summary += ", and does not answer there"
		default:
			f.Severity, f.Summary = finding.Warning, f.Summary+"; Furrow has followed it"
		}
		return &Suspicion{Finding: f}
	})}
}
