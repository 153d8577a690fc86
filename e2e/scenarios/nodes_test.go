//go:build e2e

package scenarios

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// How soon a finding must come: as a rule, and where a timeout or gossip must run out first.
const (
	nodesPrompt   = 15 * time.Second
	nodesTimedOut = 30 * time.Second
)

// nodesStory takes one run through several faults in turn.
type nodesStory struct {
	t       *testing.T
	cluster *operator.Cluster
	// last is the code that the stage before expected. It may linger as the next fault takes over.
	last string
}

// stage runs a subtest, unless an earlier one has failed.
func (s *nodesStory) stage(name string, test func(*testing.T, *operator.Cluster)) {
	if !s.t.Failed() {
		s.t.Run(name, func(t *testing.T) { test(t, s.cluster.For(t)) })
	}
}

// expect waits for the finding that says the first mention, which must come within limit of since and
// with no other blocker.
func (s *nodesStory) expect(t *testing.T, since time.Time, limit time.Duration, code string, mentions ...string) operator.Finding {
	t.Helper()
	cluster := s.cluster.For(t)
	report := cluster.Await("finding "+code, func(r operator.Report) bool {
		lingers := false
		for _, blocker := range r.Blockers() {
			if blocker.Code != code && blocker.Code != s.last {
				return true
			}
			lingers = lingers || blocker.Code != code
		}
		found, ok := r.Finding(code)
		return ok && !lingers && strings.Contains(found.Text(), mentions[0]) || time.Since(since) > 3*limit
	})
	took := time.Since(since).Round(100 * time.Millisecond)
	found := cluster.ExpectFinding(report, code, mentions...)
	t.Logf("%s came after %s", code, took)
	if took > limit {
		t.Errorf("%s came after %s, want at most %s", code, took, limit)
	}
	if blockers := report.Blockers(); len(blockers) > 1 {
		t.Errorf("one fault gave %d blockers: %+v", len(blockers), blockers)
	}
	s.last = code
	return found
}

// fault is a stage that adds a fault, expects its finding, lifts it, and sees the finding clear.
func (s *nodesStory) fault(name, fault string, limit time.Duration, code string, mentions ...string) {
	s.stage(name, func(t *testing.T, cluster *operator.Cluster) {
		s.last = ""
		cluster.Lab.AddFault(fault)
		s.expect(t, time.Now(), limit, code, mentions...)
		cluster.Lab.ClearFault(fault)
		cluster.Await(code+" to clear", func(r operator.Report) bool {
			_, found := r.Finding(code)
			return !found && len(r.Blockers()) == 0 && nodesAllReport(r)
		})
	})
}

// finishes is the stage in which the run completes, having shown those blockers and no others.
func (s *nodesStory) finishes(run *operator.Run, blockers ...string) {
	s.t.Helper()
	if s.t.Failed() {
		return
	}
	run.Ready()
	if shown := run.BlockersShown(); !slices.Equal(shown, slices.Sorted(slices.Values(blockers))) {
		s.t.Errorf("the run showed the blockers %v, want %v", shown, blockers)
	}
}

func nodesAllReport(r operator.Report) bool {
	return !slices.ContainsFunc(r.Nodes, func(n operator.Node) bool { return !n.Agent.Connected })
}

// nodesFewAddons leaves storage and load balancers out of a cluster whose scenario is not about them.
func nodesFewAddons() []string {
	return []string{
		"addons: {storage: {type: none}, loadBalancer: {type: none}}",
		"network.loadBalancerPool: null", "cluster.workers.extraDisks: null",
	}
}

// TestNodesBoot takes one node through all that can go wrong before it has a kubelet.
func TestNodesBoot(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{Faults: []string{
		"no-guest-agent", "no-dhcp", "port-blocked=50000", "foreign-talos", "wrong-uuid", "config-rejected", "dns-dead", "ntp-dead",
	}})
	cluster := operator.New(t, lab, operator.Example(t, "single-node"), "diagnosis.holdOffs.NoAddress: 5s")
	s, node, run := &nodesStory{t: t, cluster: cluster}, cluster.ControlPlane(0), cluster.Up()

	s.stage("no guest agent", func(t *testing.T, c *operator.Cluster) {
		running := c.Lab.AwaitEvent(operator.Patience, "vm-running", node)
		s.expect(t, running.Time, nodesPrompt, "NoAddress", "no guest agent", "last thing proven", "still open", "qemu-guest-agent")
	})
	s.stage("no DHCP", func(t *testing.T, c *operator.Cluster) {
		c.Lab.ClearFault("no-guest-agent")
		s.expect(t, time.Now(), nodesPrompt, "NoAddress", "only a link-local address", "DHCP", "fe80::", "still open")
	})
	s.stage("Talos port blocked", func(t *testing.T, c *operator.Cluster) {
		c.Lab.ClearFault("no-dhcp")
		address := c.Lab.AwaitAddress(operator.Patience, node)
		s.expect(t, time.Now(), nodesPrompt, "NodeIsolated", "50000, is blocked", address)
	})
	s.stage("another cluster", func(t *testing.T, c *operator.Cluster) {
		c.Lab.ClearFault("port-blocked")
		s.expect(t, time.Now(), nodesPrompt, "NodeIdentityMismatch", "another cluster's Talos", "no secret was sent")
	})
	s.stage("another machine", func(t *testing.T, c *operator.Cluster) {
		c.Lab.ClearFault("foreign-talos")
		s.expect(t, time.Now(), nodesPrompt, "NodeIdentityMismatch", "another machine", "UUID", "no secret was sent")
		if sent := append(named(c.Lab, "ApplyConfiguration"), named(c.Lab, "ApplyConfigurationDryRun")...); len(sent) > 0 {
			t.Errorf("a config was sent: %v", sent)
		}
	})
	// From here on the UUID is in the other byte order, and is accepted.
	s.stage("config rejected", func(t *testing.T, c *operator.Cluster) {
		c.Lab.AddFault("uuid-byte-swapped")
		c.Lab.ClearFault("wrong-uuid")
		// DNS and NTP have been dead all along, which is no blocker in maintenance.
		s.expect(t, time.Now(), nodesPrompt, "ConfigRejected", "not sent again", "validation failed")
		time.Sleep(4 * time.Second) // longer than the slowest retry
		if sent := named(c.Lab, "ApplyConfiguration"); len(sent) != 1 {
			t.Errorf("the config was sent %d times, want once", len(sent))
		}
	})
	run.Kill()
	if want := []string{"ConfigRejected", "NoAddress", "NodeIdentityMismatch", "NodeIsolated"}; !slices.Equal(run.BlockersShown(), want) {
		t.Fatalf("the run showed the blockers %v, want %v", run.BlockersShown(), want)
	}
	if !t.Failed() {
		nodesWithoutTime(s)
	}
}

func nodesWithoutTime(s *nodesStory) {
	lab, node := s.cluster.Lab, s.cluster.ControlPlane(0)
	lab.ClearFault("config-rejected")
	lab.AddFault("talos-call-held=ApplyConfiguration")
	lab.AddFault("talos-call-held=Bootstrap")
	run := s.cluster.Up()

	s.stage("NTP errors in maintenance", func(t *testing.T, c *operator.Cluster) {
		c.Lab.AwaitEvent(operator.Patience, "talos-call-held", node)
		if report := c.Status(); len(report.Blockers()) > 0 {
			t.Errorf("blockers = %+v, want none", report.Blockers())
		}
		c.Record("Healthy")
	})
	s.stage("DNS hides NTP", func(t *testing.T, c *operator.Cluster) {
		c.Lab.ClearFault("talos-call-held=ApplyConfiguration")
		applied := c.Lab.AwaitEvent(operator.Patience, "config-applied", node)
		s.expect(t, applied.Time, nodesPrompt, "DNSUnreachable", "10.40.0.1", "time.cloudflare.com")
	})
	s.stage("NTP dead", func(t *testing.T, c *operator.Cluster) {
		c.Lab.ClearFault("dns-dead")
		s.expect(t, time.Now(), nodesPrompt, "TimeNotSynced", "no time server answers", "time.cloudflare.com", ":123")
		c.Lab.ClearFault("ntp-dead")
		c.Await("the agent", nodesAllReport)
	})
	s.fault("DNS dies under the agent", "dns-dead", nodesPrompt, "DNSUnreachable", "no image can be pulled", "10.40.0.1")
	s.fault("a lone node is cut off", "cut-from-workstation", nodesTimedOut, "NodeIsolated", "no peer to ask", "still open")
	lab.ClearFault("talos-call-held")
	s.finishes(run, "DNSUnreachable", "NodeIsolated", "TimeNotSynced")
}
