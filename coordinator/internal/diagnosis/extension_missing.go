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
			var evidence []finding.Evidence
			for _, node := range nodes {
				if talos := node.Talos; !slices.Contains(talos.Extensions, needed.name) {
					evidence = append(evidence, finding.Seen("talos of "+node.Name, talos.ObservedAt,
						"its extensions are: %s", cmp.Or(strings.Join(talos.Extensions, ", "), "none")))
				}
			}
			if len(evidence) > 0 {
				found = append(found, Suspicion{Finding: finding.Finding{
					Severity: needed.severity, Subject: needed.name, Evidence: evidence[:1],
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
func imageWitnesses(in Input) []situation.Node {
	storage := in.Spec.StorageNodes()
	var direct, others []situation.Node
	for _, node := range in.Nodes {
		answers := node.Answers(snapshot.TalosOurs) || node.Answers(snapshot.TalosMaintenance)
		switch {
		case len(storage) == 0 || !answers || len(node.Talos.Extensions) == 0 && node.Talos.Schematic == "":
		case slices.ContainsFunc(storage, func(n spec.Node) bool { return n.Name == node.Name }):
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
