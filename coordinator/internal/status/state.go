package status

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// State is a Report with all that it was made from. It holds no secret.
type State struct {
	Report   Report            `json:"report"`
	Record   record.Record     `json:"record"`
	Snapshot snapshot.Snapshot `json:"snapshot"`
}

// NewState sums up one pass of the loop.
func NewState(s *situation.Situation, statuses []steps.Status, findings []finding.Finding) State {
	return State{Report: newReport(s, statuses, findings), Record: s.Record, Snapshot: s.Snapshot}
}

// Situation is the moment that the state describes.
func (s State) Situation() *situation.Situation {
	return situation.New(s.Record, s.Snapshot, s.Report.ObservedAt)
}
