package engine

import (
	"log/slog"

	"github.com/furrow-dev/furrow/coordinator/internal/status"
)

// journal logs what changes from one report to the next.
type journal struct {
	log  *slog.Logger
	last status.Report
}

func (j *journal) note(report status.Report) {
	changes := status.Compare(j.last, report)
	j.last = report
	for _, step := range changes.Steps {
		j.log.Info("step", "name", step.Name, "state", step.State, "waitingFor", step.WaitingFor)
	}
	for _, f := range changes.Raised {
		j.log.Warn("finding", "code", f.Code, "severity", f.Severity, "subject", f.Subject, "summary", f.Summary)
	}
	for _, f := range changes.Cleared {
		j.log.Info("finding cleared", "code", f.Code, "subject", f.Subject)
	}
}
