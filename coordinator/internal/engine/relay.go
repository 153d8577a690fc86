package engine

import (
	"context"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/status"
)

// A pass reads every node, and the reports of many nodes never cease. So a cluster of more than
// manyNodes, with no step under way, gets restingGap between two passes.
const (
	manyNodes  = 100
	restingGap = 250 * time.Millisecond
)

// relay sits that gap out, if it applies, and meanwhile publishes each agent's report in its node's row.
// It reports whether anything changed, and so awaits a pass.
func (e *engine) relay(ctx context.Context, state status.State) (changed bool) {
	if len(state.Report.Nodes) <= manyNodes || state.Report.Phase != status.Ready {
		return false
	}
	for over := time.After(restingGap); ; {
		select {
		case <-ctx.Done():
			return changed
		case <-over:
			return changed
		case <-e.Board.Changed():
			changed = true
		}
		if agents := e.Board.NewReports(); len(agents) > 0 {
			state.Report = state.Report.WithAgents(e.last, agents)
			e.Feed.Publish(state)
		}
	}
}
