package diagnosis

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// BackupFailed is raised while scheduled snapshots cannot be stored, or old ones cannot be deleted.
const BackupFailed finding.Code = "BackupFailed"

func backupFailed() Rule {
	return Rule{Code: BackupFailed, Check: func(in Input) []Suspicion {
		take, prune := steps.SnapshotActions(in.Spec.Backup)
		summary, attempt := "scheduled snapshots fail; the earlier ones are kept", take.In(in.Situation)
		if attempt.Failures == 0 {
			summary, attempt = "snapshots are stored, but old ones cannot be deleted", prune.In(in.Situation)
		}
		// One failure may be no more than a control plane that restarts.
		if !steps.Scheduled(in.Situation) || attempt.Failures < 2 {
			return nil
		}
		return []Suspicion{{Since: attempt.FailingSince, Finding: finding.Finding{
			Severity: finding.Warning, Subject: in.Record.Name(), Summary: summary,
			Evidence: []finding.Evidence{finding.Seen("coordinator", attempt.EndedAt, "%s", attempt.Error), lastSnapshot(in)},
			Remedy: "Make " + in.Spec.Backup.S3.Endpoint + " reachable from the control planes, or correct backup.s3 and run `furrow up`. " +
				"It is tried again by itself.",
		}}}
	}}
}

func lastSnapshot(in Input) finding.Evidence {
	if stored := in.Record.Backup.StoredAt; !stored.IsZero() {
		return finding.Seen("record", stored, "the last scheduled snapshot was stored")
	}
	return finding.Seen("record", in.Record.Backup.Since, "the schedule began, and has stored no snapshot since")
}
