package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// AddonUnhealthy is raised when the pods of an addon, or of the coordinator, crash or cannot run.
const AddonUnhealthy finding.Code = "AddonUnhealthy"

// steadyAfter is how long a restarted container must run before its crash loop counts as over. One
// without a readiness probe is ready between crashes.
const steadyAfter = 10 * time.Second

func addonUnhealthy() Rule {
	// On a first start some pods crash until others have pulled their images.
	return Rule{
		Code: AddonUnhealthy, HoldOff: 3 * time.Minute,
		CausedBy: []finding.Code{
			NodeDown, NodeIsolated, AddressChanged, MTUMismatch, DNSUnreachable, EtcdMemberStuck, EtcdSplit,
			VIPConflict, VIPUnclaimed, VIPSplitBrain, ExtensionMissing, ImagePullFailed, PodsRefused, CoordinatorMissing,
		},
		Check: func(in Input) []Suspicion {
			if !in.Kubernetes.Answering {
				return nil
			}
			var found []Suspicion
			ailing := in.ailingPods()
			for _, addon := range in.Graph.Addons {
				suspicion, ill := unhealthy(in, addon.Name, ailing[addon.Name])
				if !ill {
					continue
				}
				found = append(found, suspicion)
				// Without the network the later addons fail too.
				if addon.Name == addons.Cilium && suspicion.Severity == finding.Blocker {
					break
				}
			}
			if suspicion, ill := unhealthy(in, coordinatorOwner, ailing[coordinatorOwner]); ill {
				found = append(found, suspicion)
			}
			return found
		},
	}
}

// ailingPods is keyed by owner.
func (in Input) ailingPods() map[string][]snapshot.Pod {
	ailing := map[string][]snapshot.Pod{}
	for _, p := range in.Kubernetes.Pods {
		if p.Ready && p.Reason == "" && !in.justRestarted(p) {
			continue // nearly all are, and finding an owner is slow
		}
		if owner := in.ownerOf(p.Namespace, p.Workload); in.ailment(owner, p) != "" {
			ailing[owner] = append(ailing[owner], p)
		}
	}
	return ailing
}

func unhealthy(in Input, owner string, pods []snapshot.Pod) (Suspicion, bool) {
	if len(pods) == 0 {
		return Suspicion{}, false
	}
	// One kube-vip is enough, and VIPUnclaimed speaks when there is none.
	vital := slices.IndexFunc(pods, func(p snapshot.Pod) bool { return owner != addons.KubeVIP && !in.spare(p) })
	worst := pods[max(vital, 0)]
	f := finding.Finding{
		Severity: finding.Blocker, Subject: owner, Evidence: in.podEvidence(pods),
		Summary: fmt.Sprintf("pod %s/%s %s", worst.Namespace, worst.Name, in.ailment(owner, worst)),
		Remedy: fmt.Sprintf("Fix what the evidence names; `kubectl -n %s describe pod %s` and `logs --previous` say more. "+
			"Deleting the pod then skips its back-off.", worst.Namespace, worst.Name),
	}
	if worst.Node == "" {
		f.Remedy = "Give it a node, by what the scheduler says above: uncordon one, remove a taint, or free processor and memory."
	}
	if vital < 0 {
		f.Severity = finding.Warning
	}
	return Suspicion{Finding: f}, true
}

// ailment completes the sentence "the pod ...", and is empty for a pod that is well or only starting.
func (in Input) ailment(owner string, p snapshot.Pod) string {
	switch {
	case p.Reason == "CrashLoopBackOff", in.justRestarted(p):
		return "keeps crashing"
	case failsToStart(p):
		return "cannot start"
	case p.Reason == "Unschedulable" && in.nodesAreReady():
		return "cannot be scheduled"
	case p.Ready || p.Reason != "" || !in.Kubernetes.Nodes[p.Node].Ready || !in.Record.Done(stepOf(owner)):
		return ""
	}
	if _, fails := in.lastWarning(func(e snapshot.KubeEvent) bool { return isAbout(e, p) && e.Reason == "Unhealthy" }); fails {
		return "fails its probe"
	}
	return ""
}

func (in Input) justRestarted(p snapshot.Pod) bool {
	return !p.RestartedAt.IsZero() && in.Age(p.RestartedAt).Abs() < steadyAfter
}

// nodesAreReady is false while a pod may be waiting only for a node to join, or for its CNI.
func (in Input) nodesAreReady() bool {
	for _, node := range in.Nodes {
		if !node.Kube.Ready {
			return false
		}
	}
	return true
}
