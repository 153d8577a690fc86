package diagnosis

import (
	"fmt"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// MTUMismatch is raised when large packets vanish between two nodes.
const MTUMismatch finding.Code = "MTUMismatch"

// narrowPath is a path that carries less than the sender's link would.
type narrowPath struct {
	from      situation.Node
	to        string
	link, mtu int
}

func mtuMismatch() Rule {
	// The agent confirms a figure before it reports it, so there is no hold-off.
	return Rule{Code: MTUMismatch, Check: func(in Input) []Suspicion {
		const mostEvidence = 8
		paths := in.narrowPaths()
		if len(paths) == 0 {
			return nil
		}
		involved := map[string]int{}
		var evidence []finding.Evidence
		for _, p := range paths {
			involved[p.from.Name]++
			involved[p.to]++
			evidence = append(evidence, agentSays(p.from, "packets of %d bytes reach %s and larger ones do not, though its link's MTU is %d", p.mtu, p.to, p.link))
		}
		// The node that is on the most such paths is the likeliest to have the bad link.
		worst := slices.MaxFunc(in.Nodes, func(a, b situation.Node) int { return involved[a.Name] - involved[b.Name] })
		path := paths[slices.IndexFunc(paths, func(p narrowPath) bool { return p.from.Name == worst.Name || p.to == worst.Name })]
		return []Suspicion{{Finding: finding.Finding{
			Severity: finding.Blocker, Subject: in.Spec.ProviderConfig.Harvester.NetworkName, Evidence: evidence[:min(len(evidence), mostEvidence)],
			Summary: fmt.Sprintf("the path between %s and %s has an MTU of %d, not %d: small packets pass, and large ones vanish",
				path.from.Name, path.to, path.mtu, path.link),
			Remedy: fmt.Sprintf("Raise the MTU of the switch ports and uplinks between Harvester's hosts to %d, "+
				"or lower that of the cluster network to %d and restart the VMs.", path.link, path.mtu),
		}}}
	}}
}

func (in Input) narrowPaths() (paths []narrowPath) {
	for _, node := range in.Nodes {
		links := node.Agent.Report.Links
		i := slices.IndexFunc(links, func(l snapshot.Link) bool { return l.MAC == node.Record.MAC })
		if i < 0 || !node.Agent.Connected {
			continue
		}
		for _, peer := range node.Agent.Report.Peers {
			if peer.PathMTU > 0 && peer.PathMTU < links[i].MTU {
				paths = append(paths, narrowPath{node, peer.Name, links[i].MTU, peer.PathMTU})
			}
		}
	}
	return paths
}
