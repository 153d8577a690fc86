//go:build e2e

package scenarios

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// TestNodesDaemonSet builds a cluster whose agents come only after bootstrap.
func TestNodesDaemonSet(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := operator.New(t, lab, operator.Example(t, "ha"),
		"cluster.controlPlane.replicas: 1", "cluster.workers.replicas: 1", "agent.mode: daemonset")
	s := &nodesStory{t: t, cluster: cluster}
	s.finishes(cluster.Up())

	s.stage("the agents are a DaemonSet's", func(t *testing.T, c *operator.Cluster) {
		report := c.Status()
		if !nodesAllReport(report) {
			t.Errorf("nodes = %+v, want every agent connected", report.Nodes)
		}
		if unchecked, _ := report.Finding("GateUnchecked"); unchecked.Severity != "warning" || !strings.Contains(unchecked.Summary, "VIP") {
			t.Errorf("findings = %+v, want a warning that the VIP went unchecked", report.Findings)
		}
		var owners []string
		for line := range strings.Lines(c.Kubectl("get", "pods", "-A", "-o", `jsonpath={range .items[*]}{.metadata.name} {.metadata.ownerReferences[0].kind}{"\n"}{end}`)) {
			if fields := strings.Fields(line); strings.HasPrefix(fields[0], "furrow-agent") {
				owners = append(owners, fields[1])
			}
		}
		if got := strings.Join(owners, " "); got != "DaemonSet DaemonSet" {
			t.Errorf("the agents' pods belong to %q, want two of a DaemonSet", got)
		}
		c.Record("Healthy")
	})
	s.fault("agent killed", "agent-killed="+cluster.Worker(0), nodesPrompt, "AgentDown", "its agent does not run")
}

// TestNodesBehindNAT builds a cluster from a workstation that the nodes cannot reach.
func TestNodesBehindNAT(t *testing.T) {
	const registry = "registry.lab.internal/furrow"
	lab := labtest.Start(t, labtest.Options{Faults: []string{"workstation-behind-nat"}})
	cluster := operator.New(t, lab, operator.Example(t, "single-node"), "diagnosis.holdOffs.CoordinatorUnreachable: 8s")
	s, run := &nodesStory{t: t, cluster: cluster}, cluster.Up()

	s.stage("a warning at first", func(t *testing.T, c *operator.Cluster) {
		var kubelet time.Time
		labtest.Eventually(t, operator.Patience, func() error {
			for _, started := range named(c.Lab, "service-started") {
				if started.Detail == "kubelet" {
					kubelet = started.Time
					return nil
				}
			}
			return errors.New("no kubelet has started")
		})
		if found := s.expect(t, kubelet, nodesPrompt, "CoordinatorUnreachable", "192.168.77.10:", "furrow images push"); found.Severity != "warning" {
			t.Errorf("its severity is %s while the cluster can still come up", found.Severity)
		}
	})
	s.stage("only the pivot waits", func(t *testing.T, c *operator.Cluster) {
		report := c.Await("a blocker", func(r operator.Report) bool { return len(r.Blockers()) > 0 })
		c.ExpectFinding(report, "CoordinatorUnreachable", "only the pivot waits", "images.registry")
		if !report.Nodes[0].Ready || report.Step("traefik").State != "done" || report.Owner != "workstation" || report.Nodes[0].Agent.Connected {
			t.Errorf("status = %+v, want a Ready node with its addons and no agent", report)
		}
		if said := run.Kill().Stderr; strings.Contains(said, "cleared CoordinatorUnreachable") {
			t.Error("up called the finding cleared as it became a blocker")
		}
		if found, _ := c.Status().Finding("CoordinatorUnreachable"); found.Severity != "blocker" || !strings.Contains(found.Summary, "192.168.77.10:") {
			t.Errorf("with up dead, the finding is %+v", found)
		}
	})
	if t.Failed() {
		return
	}
	cluster.Furrow(0, "images", "push", registry)
	cluster.Edit("images.registry: " + registry)
	s.finishes(cluster.Up())
	if report := cluster.Status(); !nodesAllReport(report) || len(report.Blockers()) > 0 {
		t.Errorf("status = %+v, want an agent and no blocker", report)
	}
}
