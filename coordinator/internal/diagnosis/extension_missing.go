package diagnosis

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// ExtensionMissing is raised when the Talos image lacks an extension that Longhorn needs.
const ExtensionMissing finding.Code = "ExtensionMissing"

func extensionMissing() Rule {
	// A booting node lists its extensions one by one.
	return Rule{Code: ExtensionMissing, HoldOff: 3 * time.Second, Check: func(in Input) []Suspicion {
		var found []Suspicion
		nodes := imageWitnesses(in)
		for _, needed := range []struct {
			name, loss string
			severity   finding.Severity
		}{
			{"iscsi-tools", "Longhorn cannot attach a volume, and is not installed without it", finding.Blocker},
			{"util-linux-tools", "Longhorn cannot trim its volumes", finding.Warning},
		} {
			lacks := func(n *situation.Node) bool { return !slices.Contains(n.Talos.Extensions, needed.name) }
			if i := slices.IndexFunc(nodes, lacks); i >= 0 {
				talos := nodes[i].Talos
				evidence := finding.Seen("talos of "+nodes[i].Name, talos.ObservedAt, "its extensions are: %s", cmp.Or(strings.Join(talos.Extensions, ", "), "none"))
				found = append(found, Suspicion{Finding: finding.Finding{
					Severity: needed.severity, Subject: needed.name, Evidence: []finding.Evidence{evidence},
					Summary: "the Talos image lacks " + needed.name + ": " + needed.loss,
					Remedy: "Build the cluster from " + imageURL(spec.Talos{Version: in.Spec.Talos.Version}) +
						", and set talos.schematic to that schematic.",
				}})
			}
		}
		return found
	}}
}

// imageWitnesses lists the storage nodes whose extensions are known. Until there is one, the other nodes
// speak for them: all boot the same image, and a worker's Talos API is closed before the VIP is up.
func imageWitnesses(in Input) []*situation.Node {
	storage := map[string]bool{}
	for _, node := range in.StorageNodes() {
		storage[node.Name] = true
	}
	var direct, others []*situation.Node
	for i := range in.Nodes {
		node := &in.Nodes[i]
		answers := node.Answers(snapshot.TalosOurs) || node.Answers(snapshot.TalosMaintenance)
		switch {
		case len(storage) == 0 || !answers || len(node.Talos.Extensions) == 0 && node.Talos.Schematic == "":
		case storage[node.Name]:
			direct = append(direct, node)
		default:
			others = append(others, node)
		}
	}
	if len(direct) > 0 {
		return direct
	}
	return others
}
