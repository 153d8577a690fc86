package diagnosis

import (
	"fmt"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// BackupOverdue is raised when the schedule has missed a whole period, and no failure explains it.
const BackupOverdue finding.Code = "BackupOverdue"

func backupOverdue() Rule {
	return Rule{Code: BackupOverdue, HoldOff: time.Minute, Check: func(in Input) []Suspicion {
		deadline := steps.SnapshotDeadline(in.Situation)
		take, _ := steps.SnapshotActions(in.Spec.Backup)
		attempt := take.In(in.Situation)
		// Only the leader's copy of the record is current.
		if in.Local.Side != harvester.OwnerCluster || deadline.IsZero() || in.Now.Before(deadline) || attempt.Failures > 1 {
			return nil
		}
		evidence := []finding.Evidence{lastSnapshot(in)}
		if attempt.Running {
			evidence = append(evidence, finding.Seen("coordinator", in.Now, "one is being taken, and has not finished"))
		} else if _, ok := steps.SnapshotSource(in.Situation); !ok {
			evidence = append(evidence, finding.Seen("talos", in.Now, "no control plane's etcd member answers"))
		}
		return []Suspicion{{Finding: finding.Finding{
			Severity: finding.Warning, Subject: in.Record.Name(), Evidence: evidence,
			Summary: fmt.Sprintf("a snapshot is due every %s, and more than one has been missed", time.Duration(in.Spec.Backup.Every)),
			Remedy:  fmt.Sprintf("Run `furrow snapshot %s`, which takes one now or says why it cannot.", in.Record.Name()),
		}}}
	}}
}
