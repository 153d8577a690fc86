//go:build e2e

package scenarios

import (
	"testing"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// TestNodesDNSAlone has dead DNS under a node that gets its time without it.
func TestNodesDNSAlone(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{Faults: []string{"dns-dead"}})
	cluster := operator.New(t, lab, operator.Example(t, "single-node"),
		"talos.timeServers: [198.51.100.10]", "diagnosis.holdOffs.DNSUnreachable: 2s")
	s := &nodesStory{t: t, cluster: cluster}
	cluster.Up()

	// The pull's first lookup must time out before there is anything to see.
	synced := lab.AwaitEvent(operator.Patience, "time-synced", cluster.ControlPlane(0))
	s.expect(t, synced.Time, nodesTimedOut, "DNSUnreachable", "cannot pull the kubelet", "ghcr.io")
	lab.ClearFault("dns-dead")
	cluster.Await("the agent", func(r operator.Report) bool { return nodesAllReport(r) && len(r.Blockers()) == 0 })
}
