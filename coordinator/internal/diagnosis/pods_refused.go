package diagnosis

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// PodsRefused is raised when the API refuses to create a workload's pods.
const PodsRefused finding.Code = "PodsRefused"

func podsRefused() Rule {
	// A first refusal may only mean that the pod's ServiceAccount was a moment late.
	return Rule{Code: PodsRefused, HoldOff: 10 * time.Second, Check: func(in Input) []Suspicion {
		var found []Suspicion
		for _, r := range in.refusals() {
			by, fix := "the API", "Remove the quota or policy that the event names"
			if strings.Contains(r.Message, "violates PodSecurity") {
				by, fix = "Pod Security", "Give namespace "+r.Namespace+" the pod-security.kubernetes.io/enforce level that docs/addons.md lists"
			}
			kind := in.Kubernetes.Workloads[r.workload].Kind
			_, name, _ := strings.Cut(r.workload, "/")
			found = append(found, Suspicion{Finding: finding.Finding{
				Severity: finding.Blocker, Subject: r.owner,
				Summary:  fmt.Sprintf("%s refuses the pods of %s %s", by, kind, r.workload),
				Evidence: []finding.Evidence{finding.Seen("kubernetes", r.At, "%s: %s", r.Reason, r.Message)},
				Remedy:   fmt.Sprintf("%s. Then `kubectl -n %s rollout restart %s/%s` skips the back-off.", fix, r.Namespace, strings.ToLower(kind), name),
			}})
		}
		return found
	}}
}

// refusal is a workload that lacks pods, and the event that says why.
type refusal struct {
	owner, workload string
	snapshot.KubeEvent
}

func (in Input) refusals() []refusal {
	if !in.Kubernetes.Answering {
		return nil
	}
	pods := map[string]int{}
	for _, pod := range in.Kubernetes.Pods {
		pods[pod.Workload]++
	}
	var refusals []refusal
	for _, key := range slices.Sorted(maps.Keys(in.Kubernetes.Workloads)) {
		workload := in.Kubernetes.Workloads[key]
		namespace, name, _ := strings.Cut(key, "/")
		owner := in.ownerOf(namespace, key)
		if owner == "" || pods[key] >= workload.Desired {
			continue
		}
		event, refused := in.lastWarning(func(e snapshot.KubeEvent) bool {
			return e.Reason == "FailedCreate" && e.Namespace == namespace && creatorOf(e) == name
		})
		if refused {
			refusals = append(refusals, refusal{owner, key, event})
		}
	}
	return refusals
}

// creatorOf names the workload behind an event. A ReplicaSet has its Deployment's name and a hash.
func creatorOf(event snapshot.KubeEvent) string {
	if i := strings.LastIndex(event.Name, "-"); event.Kind == "ReplicaSet" && i > 0 {
		return event.Name[:i]
	}
	return event.Name
}
