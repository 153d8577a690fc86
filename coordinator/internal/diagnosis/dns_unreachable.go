package diagnosis

import (
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// DNSUnreachable is raised for a node none of whose resolvers answers.
const DNSUnreachable finding.Code = "DNSUnreachable"

const dnsHoldOff = 10 * time.Second

func dnsUnreachable() Rule {
	return Rule{Code: DNSUnreachable, HoldOff: dnsHoldOff, Check: eachNode(func(in Input, node situation.Node) *Suspicion {
		const remedy = "Open port 53 from the nodes to their resolvers, or have DHCP hand out resolvers that answer."
		switch {
		case awaitsTime(node) && lookupsFail(node):
			return &Suspicion{Since: node.Talos.Since, Finding: finding.Finding{
				Severity: finding.Blocker, WaitingHelps: true, Remedy: remedy, Evidence: timeEvidence(node),
				Summary: "no resolver answers (" + strings.Join(node.Talos.Resolvers, ", ") +
					"), so Talos finds no time server and starts no kubelet",
			}}
		case kubeletLookupFails(node):
			// The error stays the last event while a pull that has since begun is still under way.
			return &Suspicion{Since: in.stretched(node.Talos.Since, DNSUnreachable, dnsHoldOff, 6), Finding: finding.Finding{
				Severity: finding.Blocker, WaitingHelps: true, Remedy: remedy,
				Evidence: []finding.Evidence{talosSays(node, "%s", node.Talos.Services["kubelet"].LastEvent)},
				Summary:  "no resolver answers (" + strings.Join(node.Talos.Resolvers, ", ") + "), so Talos cannot pull the kubelet",
			}}
		case node.Agent.Connected && allFail(node.Agent.Report.DNS):
			// The agent has asked twice already.
			return &Suspicion{Certain: true, Finding: finding.Finding{
				Severity: in.whileBuilding(), WaitingHelps: true, Remedy: remedy, Evidence: probeEvidence(node, node.Agent.Report.DNS),
				Summary: "no resolver answers (" + strings.Join(node.Agent.Report.Resolvers, ", ") + "), so no image can be pulled",
			}}
		}
		return nil
	})}
}

// lookupsFail reports whether DNS alone keeps the node from its time servers. That a name does not
// exist is an answer, and no fault of the resolver's.
func lookupsFail(node situation.Node) bool {
	failures := timeFailures(node)
	return len(failures) > 0 && !slices.ContainsFunc(failures, func(f snapshot.TimeFailure) bool { return !f.Lookup || noSuchHost(f) })
}

// kubeletLookupFails is how dead DNS shows on a node whose time server has no name.
func kubeletLookupFails(node situation.Node) bool {
	kubelet := node.Talos.Services["kubelet"]
	return node.Answers(snapshot.TalosOurs) && kubelet.State == "Preparing" &&
		strings.Contains(kubelet.LastEvent, "dial tcp: lookup ") && !strings.Contains(kubelet.LastEvent, "no such host")
}

func noSuchHost(f snapshot.TimeFailure) bool { return strings.HasSuffix(f.Error, "no such host") }

func allFail(probes []snapshot.Probe) bool {
	return len(probes) > 0 && !slices.ContainsFunc(probes, func(p snapshot.Probe) bool { return p.Error == "" })
}

func probeEvidence(node situation.Node, probes []snapshot.Probe) (evidence []finding.Evidence) {
	for _, probe := range probes {
		evidence = append(evidence, agentSays(node, "asking %s: %s", probe.Server, probe.Error))
	}
	return evidence
}
