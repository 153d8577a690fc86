//go:build e2e

package scenarios

import (
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// TestNodesEtcd builds three control planes past a stuck learner and a second bootstrap, and then moves one.
func TestNodesEtcd(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{Faults: []string{"etcd-peer-port-blocked"}})
	cluster := operator.New(t, lab, operator.Example(t, "ha"),
		append(nodesFewAddons(), "cluster.workers: null", "diagnosis.holdOffs.EtcdMemberStuck: 10s")...)
	s, run := &nodesStory{t: t, cluster: cluster}, cluster.Up()

	// Whichever comes second cannot be added while the first is a learner.
	waiting := cluster.ControlPlane(2)
	s.stage("stuck learner", func(t *testing.T, c *operator.Cluster) {
		added := c.Lab.AwaitEvent(operator.Patience, "etcd-learner-added", c.Name)
		if added.Subject == waiting {
			waiting = c.ControlPlane(1)
		}
		if found := s.expect(t, added.Time, nodesPrompt, "EtcdMemberStuck", "never reached the voters", "2380"); found.Subject != added.Subject {
			t.Errorf("the finding is about %s, and the learner is %s", found.Subject, added.Subject)
		}
	})
	s.stage("second bootstrap", func(t *testing.T, c *operator.Cluster) {
		address := c.Status().Node(waiting).Address
		c.Talosctl("bootstrap", "-e", address, "-n", address)
		s.expect(t, time.Now(), nodesPrompt, "EtcdSplit", "different etcd clusters", waiting, c.ControlPlane(0))

		// The finding's own remedy.
		c.Talosctl("reset", "-e", address, "-n", address, "--graceful=false", "--reboot", "--system-labels-to-wipe", "EPHEMERAL", "--wait=false")
		c.Lab.ClearFault("etcd-peer-port-blocked")
	})
	if t.Failed() {
		return
	}
	run.Ready()
	if strings.Contains(run.Stderr(), "lost touch") {
		t.Error("a member that had just begun to vote was called stuck")
	}

	s.stage("new lease", func(t *testing.T, c *operator.Cluster) {
		s.last = ""
		node := nodesFollower(c.AwaitNoBlocker())
		mac := c.Lab.Harvester("get", "vm", node.Name, "-o", "jsonpath={.spec.template.spec.domain.devices.interfaces[0].macAddress}")
		c.Lab.AddFault("new-lease=" + node.Name)
		s.expect(t, time.Now(), nodesPrompt, "AddressChanged", "moved from "+node.Address+" to 10.40.0.", mac)
		c.Lab.ClearFault("new-lease")
		c.Await("the node to be back", func(r operator.Report) bool {
			return r.Node(node.Name).Address == node.Address && len(r.Blockers()) == 0 && nodesAllReport(r)
		})
	})
}

// nodesFollower picks a node that holds neither the VIP nor the leading coordinator.
func nodesFollower(r operator.Report) (follower operator.Node) {
	for _, node := range r.Nodes {
		if !node.HoldsVIP && !strings.Contains(r.MetricsURL, "//"+node.Address+":") {
			follower = node
		}
	}
	return follower
}
