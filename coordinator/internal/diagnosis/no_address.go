package diagnosis

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// NoAddress is raised for a running VM whose IPv4 address is not known.
const NoAddress finding.Code = "NoAddress"

func noAddress() Rule {
	// A VM runs from before its firmware starts, and KubeVirt asks the guest for addresses up to two minutes apart.
	return Rule{Code: NoAddress, HoldOff: 3 * time.Minute, CausedBy: []finding.Code{ImageNotBootable, VIPConflict, PoolConflict}, Check: eachNode(
		func(in Input, node situation.Node) *Suspicion {
			config := in.Step(steps.Config.Of(node.Name))
			if !config.Active() || node.Address.IsValid() || !in.Harvester.Synced || in.vmOff(node) {
				return nil
			}
			f := in.whyNoAddress(node)
			f.Severity, f.Evidence = finding.Blocker, append([]finding.Evidence{in.vmEvidence(node)}, f.Evidence...)
			return &Suspicion{Finding: f, Since: lastOf(node.VM.RunningSince, config.StartedAt)}
		})}
}

func (in Input) whyNoAddress(node situation.Node) finding.Finding {
	if !node.VM.GuestAgent {
		return finding.Finding{
			Summary: "the VM runs, but no guest agent reports its address; that QEMU runs is the last thing proven", WaitingHelps: true,
			Evidence: []finding.Evidence{in.stillOpen("the image lacks the qemu-guest-agent extension", "the guest did not boot")},
			Remedy: "Open the VM's console in Harvester. If Talos runs there, the image lacks the extension: import " +
				fmt.Sprintf("https://factory.talos.dev/image/%s/%s/metal-amd64.qcow2", fullSchematic, in.Spec.Talos.Version) +
				", and build the cluster again from it.",
		}
	}
	network, addresses := in.Spec.ProviderConfig.Harvester.NetworkName, node.VM.Addresses
	listed := finding.Seen(sourceHarvester, in.Harvester.ObservedAt, "%s has the addresses %v on its link with MAC %s", node.Name, addresses, node.VM.MAC)
	if slices.ContainsFunc(addresses, func(a netip.Addr) bool { return a.Is4() && a.IsGlobalUnicast() }) {
		return finding.Finding{
			Summary:  "DHCP gave the VM an address that the cluster file keeps for the VIP, the pool, pods or Services",
			Evidence: []finding.Evidence{listed},
			Remedy:   "Keep the DHCP range of " + network + " apart from every address under network in the cluster file, and restart the VM.",
		}
	}
	has := "no address"
	if slices.ContainsFunc(addresses, netip.Addr.IsGlobalUnicast) {
		has = "only an IPv6 address"
	} else if len(addresses) > 0 {
		has = "only a link-local address"
	}
	return finding.Finding{
		Summary: "DHCP gave the VM no IPv4 lease: it has " + has + "; that Talos booted is the last thing proven", WaitingHelps: true,
		Evidence: []finding.Evidence{listed, in.stillOpen(
			"no DHCP server serves the VLAN", "its range is used up", "the switch port of the VM's host does not carry the VLAN")},
		Remedy: "Look for the MAC in the log of the DHCP server of " + network + ". If it is not there, check the VLAN on the switch. Talos keeps asking.",
	}
}
