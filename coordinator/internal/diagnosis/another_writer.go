package diagnosis

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// AnotherWriter is raised when Harvester's Lease keeps this process from acting.
const AnotherWriter finding.Code = "AnotherWriter"

func anotherWriter() Rule {
	return Rule{Code: AnotherWriter, Check: func(in Input) []Suspicion {
		lease := in.Local.RefusedBy
		if lease == nil || !in.Owns() {
			return nil
		}
		f := finding.Finding{
			Severity: finding.Blocker, Subject: in.Record.Name(),
			Evidence: []finding.Evidence{finding.Seen("harvester", lease.RenewedAt,
				"the Lease has owner %q, epoch %d and holder %q", lease.Owner, lease.Epoch, lease.Holder)},
		}
		switch {
		case !lease.Exists:
			f.Summary = "the cluster's Lease is gone from Harvester, so nobody may act"
			f.Remedy = "Run `furrow destroy` again if one was interrupted. Otherwise restore the Lease."
		case lease.ClusterUID != in.Record.UID:
			f.Summary = fmt.Sprintf("another cluster of this name (UID %s) holds the Lease", lease.ClusterUID)
			if lease.Holder != "" {
				f.Summary += ", and " + lease.Holder + " is acting on it"
			}
			f.Remedy = "Use the state directory of that cluster, or give this one another name."
		case lease.Owner != in.Local.Side:
			f.Summary = fmt.Sprintf("the Lease names the %s as the owner, and this record is older or newer than that", lease.Owner)
			f.Remedy = "Use the state directory that last acted on this cluster."
		default:
			f.Summary = lease.Holder + " is acting on this cluster"
			f.Remedy = "Let it finish, or stop it and run this again."
			f.WaitingHelps = true
		}
		return []Suspicion{{Finding: f}}
	}}
}
