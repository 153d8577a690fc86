package diagnosis

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// CoordinatorUnreachable is raised when the nodes cannot pull from the workstation.
const CoordinatorUnreachable = situation.CoordinatorUnreachable

func coordinatorUnreachable() Rule {
	return Rule{Code: CoordinatorUnreachable, HoldOff: situation.PullPatience, Check: func(in Input) []Suspicion {
		if !in.CutOff() {
			return nil
		}
		// A process that only looks serves no registry, and knows its address from the nodes.
		tried := in.Local.Registry.String()
		var started []situation.Node
		for _, node := range in.Nodes {
			if !node.KubeletSince.IsZero() {
				started = append(started, node)
			}
			if len(node.Talos.Mirrors) > 0 {
				tried = node.Talos.Mirrors[0]
			}
		}
		f := finding.Finding{
			Severity: finding.Warning, Subject: in.Record.Name(),
			Summary: fmt.Sprintf("the nodes cannot pull Furrow's images from this workstation at %s, so no agent runs; ", tried),
			Evidence: []finding.Evidence{
				finding.Seen("coordinator", in.Now, "no node has ever reached the registry, though a kubelet runs on %s", nodeNames(started)),
				in.stillOpen("the workstation is behind NAT or a VPN", "a firewall drops connections to it"),
			},
			Remedy: "Run `furrow images push REGISTRY` with a registry that the nodes can reach, set images.registry to it, and run `furrow up` again. " +
				"Or open that port, and behind NAT set images.advertiseAddress to the address that is forwarded.",
		}
		if in.Step(steps.Pivot.Name()).Active() {
			f.Severity, f.Summary = finding.Blocker, f.Summary+"the cluster is up, and only the pivot waits"
		} else {
			f.Summary += "the steps go on with the Talos API alone, and the pivot will wait"
		}
		// CutOff has waited out the hold-off.
		return []Suspicion{{Finding: f, Certain: true}}
	}}
}
