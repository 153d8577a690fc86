package diagnosis

import (
	"fmt"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// RemovalNotApproved is raised for a node that the spec no longer has, and whose removal nobody approved.
const RemovalNotApproved finding.Code = "RemovalNotApproved"

func removalNotApproved() Rule {
	// Spec and approval come in one edit, but reach the loop one after the other.
	return Rule{Code: RemovalNotApproved, HoldOff: 2 * time.Second, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, name := range in.Record.Unapproved() {
			uid := in.Record.Nodes[name].VMUID
			found = append(found, Suspicion{Scope: name, Finding: finding.Finding{
				Severity: finding.Blocker, Subject: name,
				Summary:  "the spec no longer has this node; it runs on untouched until its removal is approved",
				Evidence: []finding.Evidence{finding.Seen("record", in.Now, "no approval names its VM's UID, %s", uid)},
				Remedy: fmt.Sprintf("Raise the replicas again to keep it. To delete it with its disks, run `furrow up --yes`, or add %s "+
					"to approvedRemovals with `kubectl -n %s edit furrowcluster %s`.", uid, steps.Namespace, in.Record.Name()),
			}})
		}
		return found
	}}
}
