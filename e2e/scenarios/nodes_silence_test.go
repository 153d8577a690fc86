//go:build e2e

package scenarios

import (
	"testing"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// nodesHeld starts a control plane and two workers, and holds them just before bootstrap, with their
// agents running. The workers' Talos ports are closed meanwhile, which is healthy.
func nodesHeld(t *testing.T) (*nodesStory, *operator.Run) {
	lab := labtest.Start(t, labtest.Options{Faults: []string{"talos-call-held=Bootstrap"}})
	cluster := operator.New(t, lab, operator.Example(t, "ha"),
		append(nodesFewAddons(), "cluster.controlPlane.replicas: 1", "diagnosis.deadlines.etcd: 15m")...)
	s, run := &nodesStory{t: t, cluster: cluster}, cluster.Up()
	s.stage("closed ports before the VIP", func(t *testing.T, c *operator.Cluster) {
		if report := c.Await("every agent", nodesAllReport); len(report.Blockers()) > 0 {
			t.Errorf("blockers = %+v, want none", report.Blockers())
		}
		c.Record("Healthy")
	})
	return s, run
}

// TestNodesSilence has a node fall silent in each way, and expects them to be told apart.
func TestNodesSilence(t *testing.T) {
	s, run := nodesHeld(t)
	first, worker, other := s.cluster.ControlPlane(0), s.cluster.Worker(0), s.cluster.Worker(1)

	s.fault("agent killed", "agent-killed="+first, nodesPrompt, "AgentDown", "its agent does not run", first)
	s.fault("agent port blocked", "port-blocked=7461@"+worker, nodesTimedOut, "AgentDown", "no stream", "7461", worker+" is alive")
	s.fault("cut from the workstation", "cut-from-workstation="+other, nodesTimedOut, "NodeIsolated", "its peers hear it", other+" is alive")
	s.fault("unplugged", "unplugged="+worker, nodesTimedOut, "NodeDown", "nor any peer hears it", worker+" is dead", "still open")
	s.fault("powered off", "power-off="+other, nodesPrompt, "NodeDown", "does not run its VM", other)

	s.cluster.Lab.ClearFault("talos-call-held")
	s.finishes(run, "AgentDown", "NodeDown", "NodeIsolated")
}

// TestNodesPaths breaks the paths to and between nodes whose agents stay connected.
func TestNodesPaths(t *testing.T) {
	s, run := nodesHeld(t)
	first, worker, other := s.cluster.ControlPlane(0), s.cluster.Worker(0), s.cluster.Worker(1)

	s.fault("MTU black hole", "mtu-black-hole="+worker, nodesPrompt, "MTUMismatch", "MTU of 1400, not 1500", worker)
	s.fault("cut from its peers", "cut-from-peers="+other, nodesTimedOut, "NodeIsolated", "cut off from its peers", other+" is dead")
	s.fault("Talos port blocked", "port-blocked=50000@"+first, nodesTimedOut, "NodeIsolated", "50000, is blocked", first)

	s.cluster.Lab.ClearFault("talos-call-held")
	s.finishes(run, "MTUMismatch", "NodeIsolated")
	s.fault("powered off after the pivot", "power-off="+worker, nodesPrompt, "NodeDown", "does not run its VM", worker)
}
