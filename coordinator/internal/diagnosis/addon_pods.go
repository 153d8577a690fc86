package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// coordinatorOwner stands for the coordinator where an addon's name would.
const coordinatorOwner = "coordinator"

func (in Input) fromKubernetes(format string, args ...any) finding.Evidence {
	return finding.Seen("kubernetes", in.Kubernetes.ObservedAt, format, args...)
}

// ownerOf names the addon that a workload belongs to, or is empty for somebody else's. A namespace
// of the catalogue's counts whole, since Longhorn makes workloads and pods of its own.
func (in Input) ownerOf(namespace, workload string) string {
	if workload == steps.CoordinatorWorkload {
		return coordinatorOwner
	}
	host := ""
	for i := range in.Graph.Addons {
		switch addon := &in.Graph.Addons[i]; {
		case addon.Namespace != namespace:
		case addon.Has(in.Kubernetes, workload):
			return addon.Name
		case host == "" && !addon.User && namespace != metav1.NamespaceSystem:
			host = addon.Name
		}
	}
	return host
}

// podsOf lists an owner's pods as they were last seen.
func (in Input) podsOf(owner string) (pods []snapshot.Pod) {
	// Many pods share a workload.
	owned := map[[2]string]bool{}
	for _, p := range in.Kubernetes.Pods {
		key := [2]string{p.Namespace, p.Workload}
		is, known := owned[key]
		if !known {
			is = in.ownerOf(p.Namespace, p.Workload) == owner
			owned[key] = is
		}
		if is {
			pods = append(pods, p)
		}
	}
	return pods
}

func failsToPull(p snapshot.Pod) bool {
	return slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "RegistryUnavailable"}, p.Reason)
}

func failsToStart(p snapshot.Pod) bool {
	return slices.Contains([]string{
		"CrashLoopBackOff", "Error", "OOMKilled", "StartError", "RunContainerError", "CreateContainerError", "CreateContainerConfigError",
	}, p.Reason)
}

// spare reports whether the pod's Deployment has another that does its work.
func (in Input) spare(p snapshot.Pod) bool {
	workload, others := in.Kubernetes.Workloads[p.Workload], 0
	for _, other := range in.Kubernetes.Pods {
		if other.Workload == p.Workload && other.Name != p.Name && other.Ready && !in.justRestarted(other) {
			others++
		}
	}
	return workload.Kind == "Deployment" && workload.Current && others > 0
}

// lastWarning returns the newest warning that matches.
func (in Input) lastWarning(matches func(snapshot.KubeEvent) bool) (snapshot.KubeEvent, bool) {
	for _, event := range slices.Backward(in.Kubernetes.Warnings) {
		if matches(event) {
			return event, true
		}
	}
	return snapshot.KubeEvent{}, false
}

func isAbout(event snapshot.KubeEvent, p snapshot.Pod) bool {
	return event.Kind == "Pod" && event.Namespace == p.Namespace && event.Name == p.Name
}

// podEvidence gives the state of the first few pods, and the log of the first that has one.
func (in Input) podEvidence(pods []snapshot.Pod) []finding.Evidence {
	var evidence []finding.Evidence
	for _, p := range pods {
		evidence = append(evidence, in.fromKubernetes("%s", in.describePod(p)))
	}
	evidence = firstFew(evidence)
	if i := slices.IndexFunc(pods, func(p snapshot.Pod) bool { return len(p.LastLog) > 0 }); i >= 0 {
		for _, line := range pods[i].LastLog {
			if line = strings.TrimSpace(line); line != "" {
				evidence = append(evidence, finding.Seen("log of "+pods[i].Name, in.Kubernetes.ObservedAt, "%s", line))
			}
		}
	}
	return evidence
}

func (in Input) describePod(p snapshot.Pod) string {
	text := "pod " + p.Namespace + "/" + p.Name
	if p.Node != "" {
		text += " on " + p.Node
	}
	if p.Ready {
		text += " is ready"
	} else {
		text += " is " + cmp.Or(p.Reason, "not ready")
	}
	if p.Restarts > 0 {
		text += fmt.Sprintf(" (restarts: %d)", p.Restarts)
	}
	event, _ := in.lastWarning(func(e snapshot.KubeEvent) bool { return !p.Ready && isAbout(e, p) })
	if detail := cmp.Or(p.Message, event.Message); detail != "" {
		text += ": " + detail
	}
	return text
}

// unreadyPods is what Kubernetes says of the pods that a step waits for.
func (in Input) unreadyPods(step steps.Status) []finding.Evidence {
	return in.podEvidence(slices.DeleteFunc(slices.Clone(in.Kubernetes.Pods), func(p snapshot.Pod) bool {
		return p.Ready || stepOf(in.ownerOf(p.Namespace, p.Workload)) != step.Name
	}))
}

// stepOf names the step that waits for an owner's pods.
func stepOf(owner string) string {
	if owner == coordinatorOwner {
		return steps.Pivot.Name()
	}
	return steps.AddonStep(owner)
}
