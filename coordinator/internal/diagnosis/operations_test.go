package diagnosis

import (
	"slices"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

func TestALoneControlPlaneTakesItsCoordinatorAlong(t *testing.T) {
	for name, c := range map[string]struct {
		controlPlanes int
		lasts         time.Duration
		missing       bool
	}{
		"while it restarts":          {1, time.Minute, false},
		"not for ever":               {1, rollHoldOff, true},
		"not when others could lead": {3, time.Minute, true},
	} {
		t.Run(name, func(t *testing.T) {
			findings := nodeCase{from: builtHA, lasts: c.lasts, change: func(s *nodeScene) {
				s.Record.Spec.Cluster.ControlPlane.Replicas = c.controlPlanes
				s.Record.Steps[steps.Upgrade.Of(s.names[0])] = record.Step{StartedAt: s.now, Restart: record.Restart{FromBoot: "old", At: s.now, Count: 1}}
				s.Snapshot.Local = snapshot.Local{Side: harvester.OwnerWorkstation}
				s.Snapshot.Standby.Answering, s.Snapshot.Standby.Error = false, "connection refused"
			}}.findings(t)
			if slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Code == CoordinatorMissing }) != c.missing {
				t.Errorf("findings = %+v", findings)
			}
		})
	}
}

func TestHealingSaysWhyItIsWithheld(t *testing.T) {
	findings := nodeCase{from: builtHA, lasts: time.Minute, change: func(s *nodeScene) {
		s.Record.Spec.Healing = spec.Healing{ReplaceUnhealthy: true, After: spec.Duration(time.Second)}
		worker := s.names[3]
		s.node(1, func(n *snapshot.Node) { s.loseTalos(n, snapshot.TalosSilent) })
		s.node(3, func(n *snapshot.Node) {
			s.loseAgent(n, "i/o timeout")
			s.loseTalos(n, snapshot.TalosSilent)
		})
		s.everyNode(func(n *snapshot.Node) { n.Agent.Report.Peers = nil })
		delete(s.Snapshot.Kubernetes.Nodes, worker)
		vm := s.Snapshot.Harvester.VMs[worker]
		vm.Running = false
		s.Snapshot.Harvester.VMs[worker], s.Snapshot.DeadSince = vm, map[string]time.Time{worker: s.now}
	}}.findings(t)
	const want = "the node is dead, and is not replaced: control plane butler-hvstr-ha-cp-1 is not healthy either"
	if !slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Code == HealingWithheld && f.Summary == want }) {
		t.Errorf("findings = %+v", findings)
	}
}

func TestARefusedChangeStopsTheRollAtOnce(t *testing.T) {
	for _, permanent := range []bool{true, false} {
		findings := nodeCase{from: builtHA, change: func(s *nodeScene) {
			s.Record.Steps[steps.Reconfigure.Of(s.names[3])] = record.Step{StartedAt: s.now}
			apply := steps.Action{Verb: steps.ApplyLive, Subject: s.names[3]}
			s.Snapshot.Attempts[apply.Key()] = snapshot.Attempt{Error: "refused", Permanent: permanent, EndedAt: s.now, Failures: 1, FailingSince: s.now}
		}}.findings(t)
		if slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Code == RollStopped && !f.WaitingHelps }) != permanent {
			t.Errorf("permanent is %t: findings = %+v", permanent, findings)
		}
	}
}

func TestAnEarlierPivotsPodsDisproveNothing(t *testing.T) {
	for _, deployed := range []bool{true, false} {
		findings := nodeCase{from: "PivotNotProven.Gates-a_standby_without_Harvester_does_not_become_the_owner.json.gz", lasts: 15 * time.Second, change: func(s *nodeScene) {
			s.Snapshot.Attempts[steps.Action{Verb: steps.DeployStandby}.Key()] = snapshot.Attempt{Succeeded: deployed, Running: !deployed}
		}}.findings(t)
		if slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Code == PivotNotProven }) != deployed {
			t.Errorf("deployed is %t: findings = %+v", deployed, findings)
		}
	}
}
