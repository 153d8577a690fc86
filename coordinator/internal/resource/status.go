package resource

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

const statusGap = 500 * time.Millisecond

// summary is the resource's status: the report, less what changes with every heartbeat, so that a
// cluster at rest writes nothing, and less the finished steps, which the record has.
type summary struct {
	Phase           status.Phase      `json:"phase"`
	Owner           harvester.Owner   `json:"owner"`
	Coordinator     string            `json:"coordinator"`
	MetricsURL      string            `json:"metricsURL"`
	ReadyNodes      string            `json:"readyNodes"`
	ConnectedAgents string            `json:"connectedAgents"`
	Blockers        int               `json:"blockers"`
	Steps           []steps.Status    `json:"steps"`
	Nodes           []status.Node     `json:"nodes"`
	Findings        []finding.Finding `json:"findings"`
}

// ReportStatus keeps the resource's status in step with the feed until ctx ends.
func (c Cluster) ReportStatus(ctx context.Context, feed *status.Feed, log *slog.Logger) {
	var (
		written summary
		failing bool
	)
	for state := range feed.States(ctx, statusGap) {
		next := summarise(state)
		if reflect.DeepEqual(next, written) {
			continue
		}
		writeCtx, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := c.patch(writeCtx, []any{patchOperation[summary]{"add", "/status", next}}, "status")
		cancel()
		if err == nil {
			written = next
		} else if !failing && ctx.Err() == nil {
			log.Warn("write the resource's status", "error", err)
		}
		failing = err != nil
	}
}

func summarise(state status.State) summary {
	report := state.Report
	s := summary{
		Phase: report.Phase, Owner: report.Owner, Coordinator: state.Snapshot.Local.Node, MetricsURL: report.MetricsURL,
		Steps: slices.DeleteFunc(slices.Clone(report.Steps), func(step steps.Status) bool { return step.State == steps.Done }),
		Nodes: slices.Clone(report.Nodes), Findings: slices.Clone(report.Findings),
	}
	var ready, connected int
	for i := range s.Nodes {
		node := &s.Nodes[i]
		node.Agent.ReportedAt = time.Time{}
		node.Volumes = slices.Clone(node.Volumes)
		for j := range node.Volumes {
			node.Volumes[j].FreeBytes = 0
		}
		if node.Ready {
			ready++
		}
		if node.Agent.Connected {
			connected++
		}
	}
	s.ReadyNodes, s.ConnectedAgents = fmt.Sprintf("%d/%d", ready, len(s.Nodes)), fmt.Sprintf("%d/%d", connected, len(s.Nodes))
	for i := range s.Findings {
		f := &s.Findings[i]
		f.Evidence = slices.Clone(f.Evidence)
		for j := range f.Evidence {
			f.Evidence[j].ObservedAt = time.Time{}
		}
		if f.Severity == finding.Blocker {
			s.Blockers++
		}
	}
	return s
}
