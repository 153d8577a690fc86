package diagnosis

import (
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// TimeNotSynced is raised for a configured node whose clock is not set.
const TimeNotSynced finding.Code = "TimeNotSynced"

func timeNotSynced() Rule {
	return Rule{Code: TimeNotSynced, HoldOff: 10 * time.Second, CausedBy: []finding.Code{DNSUnreachable}, Check: eachNode(
		func(in Input, node situation.Node) *Suspicion {
			f := finding.Finding{
				Severity: finding.Blocker, WaitingHelps: true,
				Remedy: "Open UDP port 123 from the nodes to their time servers, or have DHCP hand out ones that answer. " +
					"Or name others in talos.timeServers, and run `furrow up` again.",
			}
			if report := node.Agent.Report; node.Agent.Connected && allFail(report.NTP) && !allFail(report.DNS) {
				f.Severity, f.Evidence = finding.Warning, probeEvidence(node, report.NTP)
				f.Summary = "no time server answers any more: the clock will drift, and after a reboot no kubelet will start"
				return &Suspicion{Finding: f, Certain: true}
			}
			if !awaitsTime(node) {
				return nil
			}
			servers, failures := strings.Join(node.Talos.TimeServers, ", "), timeFailures(node)
			f.Summary, f.Evidence = "no time server answers ("+servers+")", timeEvidence(node)
			switch {
			case len(failures) == 0:
				f.Summary = "the clock is not set, and Talos's log does not say why"
				f.Evidence = append(f.Evidence, in.stillOpen("DNS does not resolve "+servers, "it does not answer NTP"))
			case !slices.ContainsFunc(failures, func(f snapshot.TimeFailure) bool { return !noSuchHost(f) }):
				f.Summary = "the resolvers answer, but know no time server's name (" + servers + ")"
				f.Remedy = "Add the name to DNS, or set talos.timeServers to servers that the nodes can reach and run `furrow up` again."
			}
			f.Summary += "; Talos starts neither the kubelet nor etcd until it has the time"
			return &Suspicion{Finding: f, Since: node.Talos.Since}
		})}
}

// awaitsTime is never true in maintenance, where nothing needs the time and the config's servers do not apply yet.
func awaitsTime(node situation.Node) bool {
	return node.Answers(snapshot.TalosOurs) && !node.Talos.TimeSynced && !node.Talos.Running("kubelet")
}

// timeFailures leaves out the names that the node looked up before it had its config.
func timeFailures(node situation.Node) []snapshot.TimeFailure {
	return slices.DeleteFunc(slices.Clone(node.Talos.TimeFailures), func(f snapshot.TimeFailure) bool {
		return f.Lookup && !slices.Contains(node.Talos.TimeServers, f.Server)
	})
}

func timeEvidence(node situation.Node) []finding.Evidence {
	evidence := []finding.Evidence{talosSays(node, "its time is not synced")}
	for _, failure := range timeFailures(node) {
		verb := "asking"
		if failure.Lookup {
			verb = "resolving"
		}
		evidence = append(evidence, talosSays(node, "%s %s: %s", verb, failure.Server, failure.Error))
	}
	return evidence
}
