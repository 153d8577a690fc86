package diagnosis

import (
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// NodeIdentityMismatch is raised when another machine answers at a node's address.
const NodeIdentityMismatch finding.Code = "NodeIdentityMismatch"

func nodeIdentityMismatch() Rule {
	return Rule{Code: NodeIdentityMismatch, HoldOff: 5 * time.Second, Check: eachNode(func(in Input, node situation.Node) *Suspicion {
		f := finding.Finding{Severity: finding.Blocker}
		seen := func(format string, args ...any) {
			f.Evidence = append(f.Evidence, finding.Seen("coordinator", node.Talos.ObservedAt, format, args...))
		}
		switch talos := node.Talos; {
		case talos.Access == snapshot.TalosForeign:
			f.Summary = "another cluster's Talos, or no Talos at all, answers at the node's address"
			seen("port 50000 of %s: %s", node.Address, talos.Error)
		case talos.Identity == snapshot.IdentityMismatch:
			f.Summary = "another machine answers at the node's address"
			seen("the machine at %s has UUID %s and MAC %s", node.Address, talos.UUID, strings.Join(talos.MACs, " "))
		default:
			return nil
		}
		f.Summary += "; no secret was sent to it"
		f.Evidence = append(f.Evidence, finding.Seen("record", in.Now, "%s has UUID %s and MAC %s", node.Name, node.Record.UUID, node.Record.MAC))
		f.Remedy = "Find out in the DHCP server's leases who else has the address, and move one of the two. " +
			"If the VM itself was given another cluster's config or disk, build it again."
		return &Suspicion{Finding: f, Since: node.Talos.Since}
	})}
}
