package kube

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

const crashLoop = "CrashLoopBackOff"

// pod is a pod's summary, and which run of which container to fetch a log from.
type pod struct {
	snapshot.Pod
	crash crash
}

// crash identifies a container's latest failed run. It is zero for a pod that is not crashing.
type crash struct {
	pod       types.UID
	container string
	restarts  int32
	// previous is true when the run that failed is not the container's present one.
	previous bool
}

func summarisePod(p *corev1.Pod) (pod, bool) {
	summary := pod{Pod: snapshot.Pod{
		Namespace: p.Namespace, Name: p.Name, Node: p.Spec.NodeName, Workload: workloadOf(p),
		Reason: p.Status.Reason, Message: p.Status.Message,
	}}
	if _, static := p.Annotations[corev1.MirrorPodAnnotationKey]; static && len(p.Spec.Containers) > 0 {
		summary.StaticImage = p.Spec.Containers[0].Image
	}
	for _, c := range p.Status.Conditions {
		switch {
		case c.Type == corev1.PodReady:
			summary.Ready = c.Status == corev1.ConditionTrue
		case c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse:
			summary.Reason, summary.Message = c.Reason, c.Message
		}
	}
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		summary.Restarts += int(status.RestartCount)
		if run := status.State.Running; run != nil && status.RestartCount > 0 && run.StartedAt.After(summary.RestartedAt) {
			summary.RestartedAt = run.StartedAt.UTC()
		}
		reason, message := trouble(status)
		if summary.Ready || reason == "" || !starting(summary.Reason) {
			continue
		}
		summary.Reason, summary.Message, summary.Image = reason, message, imageOf(p, status)
		if reason == crashLoop {
			summary.crash = crash{p.UID, status.Name, status.RestartCount, status.State.Terminated == nil}
		}
	}
	return summary, p.DeletionTimestamp == nil && p.Status.Phase != corev1.PodSucceeded
}

// starting reports whether a reason tells of no fault, so that another container's may replace it.
func starting(reason string) bool {
	return reason == "" || reason == "ContainerCreating" || reason == "PodInitializing"
}

// trouble says why a container is not ready. A crash loop passes through running, terminated and
// waiting; it gets one reason in all three, so that it does not seem to come and go.
func trouble(status corev1.ContainerStatus) (reason, message string) {
	state, last := status.State, status.LastTerminationState.Terminated
	switch {
	case status.Ready:
		return "", ""
	case state.Waiting != nil && (state.Waiting.Reason != crashLoop || last == nil):
		return state.Waiting.Reason, state.Waiting.Message
	case state.Waiting != nil:
		return crashLoop, exit(status.Name, last)
	case failed(state.Terminated) && status.RestartCount > 0:
		return crashLoop, exit(status.Name, state.Terminated)
	case failed(state.Terminated):
		return state.Terminated.Reason, exit(status.Name, state.Terminated)
	case state.Running != nil && failed(last) && status.RestartCount > 1:
		return crashLoop, exit(status.Name, last)
	}
	return "", ""
}

// failed is false for a run that a reboot ended, whose reason is Unknown.
func failed(run *corev1.ContainerStateTerminated) bool {
	return run != nil && run.ExitCode != 0 && !strings.HasSuffix(run.Reason, "Unknown")
}

// exit keeps one line of the run's message, which may be the whole end of its log.
func exit(container string, run *corev1.ContainerStateTerminated) string {
	message, _, _ := strings.Cut(run.Message, "\n")
	return strings.TrimSpace(fmt.Sprintf("container %s exited with code %d (%s) %s", container, run.ExitCode, run.Reason, message))
}

// imageOf prefers the spec's name for the image: the runtime's may be a bare digest.
func imageOf(p *corev1.Pod, status corev1.ContainerStatus) string {
	for _, container := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		if container.Name == status.Name {
			return container.Image
		}
	}
	return status.Image
}

func workloadOf(p *corev1.Pod) string {
	owner := metav1.GetControllerOf(p)
	if owner == nil {
		return ""
	}
	switch owner.Kind {
	case "DaemonSet", "StatefulSet":
		return p.Namespace + "/" + owner.Name
	case "ReplicaSet":
		if name, ok := strings.CutSuffix(owner.Name, "-"+p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
			return p.Namespace + "/" + name
		}
	}
	return ""
}
