package engine

import (
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// progress notes when each active step last got further. A step that goes back to something it has
// waited for before is flapping, not progressing.
type progress struct {
	seen map[awaited]bool
	last map[string]time.Time
}

type awaited struct{ step, text string }

func (p *progress) note(statuses []steps.Status, now time.Time) map[string]time.Time {
	if p.seen == nil || steps.AllDone(statuses) {
		p.seen = map[awaited]bool{}
	}
	last := map[string]time.Time{}
	for _, status := range statuses {
		if !status.Active() {
			continue
		}
		key := awaited{status.Name, status.WaitingFor}
		at, known := p.last[status.Name]
		if !known || !p.seen[key] {
			p.seen[key], at = true, now
		}
		last[status.Name] = at
	}
	p.last = last
	return last
}
