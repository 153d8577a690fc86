package steps

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/harvester"
)

func TestANewClustersNodeIsAskedOnceToPull(t *testing.T) {
	pull, address := Action{PullImages, "demo-cp-0"}, netip.MustParseAddr("192.0.2.1")
	for name, test := range map[string]struct {
		kubelet        string
		attempt        snapshot.Attempt
		pivoting, want bool
	}{
		"kubelet runs":           {kubelet: "Running", want: true},
		"kubelet is downloading": {kubelet: "Preparing"},
		"the pull has failed":    {kubelet: "Running", attempt: snapshot.Attempt{Failures: 1, EndedAt: time.Now()}},
		"every addon is up":      {kubelet: "Running", pivoting: true},
	} {
		r := built(t)
		node, pivot := r.Nodes[pull.Subject], r.Steps[Pivot.Name()]
		node.Address, pivot.StartedAt = address, time.Time{}
		if test.pivoting {
			pivot.StartedAt = time.Now()
		}
		r.Nodes[pull.Subject], r.Steps[Pivot.Name()] = node, pivot
		observed := snapshot.Snapshot{
			Local:    snapshot.Local{Side: harvester.OwnerWorkstation, AgentImage: "sha256:a"},
			Attempts: map[string]snapshot.Attempt{pull.Key(): test.attempt},
			Nodes: map[string]snapshot.Node{pull.Subject: {Talos: snapshot.Talos{
				Address: address, Access: snapshot.TalosOurs, Identity: snapshot.IdentityMatches,
				System: snapshot.System{Services: map[string]snapshot.Service{"kubelet": {State: test.kubelet}}},
			}}},
		}
		if got := slices.Contains(Upkeep(situation.New(r, observed, time.Now())), pull); got != test.want {
			t.Errorf("when %s, the pull is asked for: %t", name, got)
		}
	}
}
