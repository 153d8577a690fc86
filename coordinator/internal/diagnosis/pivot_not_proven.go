package diagnosis

import (
	"fmt"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// PivotNotProven is raised when the standby has not shown that it can take over.
const PivotNotProven finding.Code = "PivotNotProven"

func pivotNotProven() Rule {
	causes := []finding.Code{NodeDown, NodeIsolated, AgentDown, NodeIdentityMismatch, AddressChanged, MTUMismatch, EtcdSplit}
	return Rule{Code: PivotNotProven, HoldOff: 10 * time.Second, CausedBy: causes, Check: func(in Input) []Suspicion {
		pivot := in.Step(steps.Pivot.Name())
		f := finding.Finding{Severity: finding.Blocker, Subject: in.Record.Name()}
		switch standby := in.Standby; {
		case pivot.State == steps.Done:
			return nil
		case in.Local.ExecPlugin:
			f.Summary = "the Harvester kubeconfig gets its credentials from a program, which cannot travel into the cluster; the pivot will wait"
			f.Remedy = "Use a kubeconfig with a token or a client certificate, and run `furrow up` again."
			if !pivot.Active() {
				f.Severity = finding.Warning
			}
			return []Suspicion{{Finding: f, Certain: true}}
		case !pivot.Active():
			return nil
		case !steps.Action{Verb: steps.DeployStandby}.In(in.Situation).Succeeded:
			return nil // any pods are an earlier pivot's, and about to be replaced
		case standby.Answering && len(standby.Unreached) > 0:
			f.Summary = fmt.Sprintf("the standby coordinator on %s cannot reach %s; the workstation stays the owner",
				standby.Node, standby.Unreached[0].What)
			f.Remedy = "Open the way from the control planes' network, or put a server address that they can reach " +
				"in the Harvester kubeconfig and run `furrow up` again."
			for _, missing := range standby.Unreached {
				f.Evidence = append(f.Evidence, finding.Seen("standby", standby.ObservedAt, "no answer from %s", missing))
			}
		case !standby.Answering && in.Kubernetes.Workloads[steps.CoordinatorWorkload].Ready == len(in.ControlPlanes()):
			f.Summary = "the standby's pods are ready, but none answers the workstation; the workstation stays the owner"
			f.Remedy = "Open the coordinator's state port from the workstation to the control planes: see docs/security.md."
			f.Evidence = []finding.Evidence{finding.Seen("coordinator", standby.ObservedAt, "%s", standby.Error)}
		default:
			return nil
		}
		return []Suspicion{{Finding: f}}
	}}
}
