package survey

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/api"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// LabelProvider is on everything that belongs to a Cluster API provider, and names it.
const LabelProvider = "cluster.x-k8s.io/provider"

// kubeletTimeout bounds a request that the API server passes on to a node, which may be down.
const kubeletTimeout = 3 * time.Second

// Workloads is what runs in the cluster, apart from VMs.
type Workloads struct {
	Pods        []Pod
	Deployments []Deployment
}

// Deployment is a Deployment.
type Deployment struct {
	Object `json:"metadata"`
	Spec   struct {
		Replicas int
		Selector struct{ MatchLabels map[string]string }
		Template struct {
			Spec struct{ Containers []struct{ Image string } }
		}
	}
	Status struct {
		ReadyReplicas int
		Conditions    Conditions
	}
}

// Pod is a pod that has not succeeded.
type Pod struct {
	Object
	Node, Phase string
	Ready       bool
	// Since is when it last became ready or unready.
	Since time.Time
	// Problem is why it is not ready, as far as its status tells.
	Problem                              string
	Unschedulable, Crashing, OutOfMemory bool
	// Log is the end of a crashing provider's last run.
	Log []string

	crashed string
}

type podObject struct {
	Object `json:"metadata"`
	Spec   struct{ NodeName string }
	Status struct {
		Phase                                    string
		Conditions                               Conditions
		InitContainerStatuses, ContainerStatuses []corev1.ContainerStatus
	}
}

func readWorkloads(ctx context.Context, session *api.Session) Workloads {
	w := Workloads{Deployments: all[Deployment](ctx, session, "deployments.apps")}
	// VMs' launchers are most of a Harvester's pods, and say nothing that their VMs do not.
	for _, o := range inspect.List[podObject](ctx, session, inspect.Query{Resource: "pods", Labels: "kubevirt.io!=virt-launcher"}) {
		if o.Status.Phase != string(corev1.PodSucceeded) {
			w.Pods = append(w.Pods, o.describe())
		}
	}
	each(w.Pods, func(p *Pod) {
		if p.Crashing && p.Labels[LabelProvider] != "" {
			p.readLog(ctx, session)
		}
	})
	return w
}

func (o podObject) describe() Pod {
	ready, scheduled := o.Status.Conditions.Get("Ready"), o.Status.Conditions.Get("PodScheduled")
	p := Pod{
		Object: o.Object, Node: o.Spec.NodeName, Phase: o.Status.Phase, Ready: ready.Status == "True", Since: o.CreatedAt,
		Problem: "it is " + o.Status.Phase + " and not ready",
	}
	if since := o.Status.Conditions.Get("Ready", "PodScheduled").Since; !since.IsZero() {
		p.Since = since
	}
	if p.Ready {
		p.Problem = ""
		return p
	}
	if scheduled.Status == "False" {
		p.Unschedulable, p.Problem = true, scheduled.String()
	}
	for _, container := range slices.Concat(o.Status.InitContainerStatuses, o.Status.ContainerStatuses) {
		if !container.Ready && !p.Crashing {
			p.addContainer(container)
		}
	}
	return p
}

// addContainer sees a crash loop in each of its states: waiting, running again and just ended.
func (p *Pod) addContainer(c corev1.ContainerStatus) {
	last, waiting := c.LastTerminationState.Terminated, c.State.Waiting
	if c.State.Terminated != nil {
		last = c.State.Terminated
	}
	if waiting != nil && waiting.Reason != "PodInitializing" {
		p.Problem = strings.TrimSpace(fmt.Sprintf("container %s is in %s. %s", c.Name, waiting.Reason, waiting.Message))
	}
	failed := last != nil && last.ExitCode != 0
	if failed {
		p.OutOfMemory = p.OutOfMemory || last.Reason == "OOMKilled"
		p.Problem = strings.TrimSpace(fmt.Sprintf("container %s exited with code %d (%s), after %d restarts. %s",
			c.Name, last.ExitCode, last.Reason, c.RestartCount, last.Message))
	}
	if (waiting != nil && waiting.Reason == "CrashLoopBackOff") || (failed && c.RestartCount >= 3) {
		p.Crashing, p.crashed = true, c.Name
	}
}

func (p *Pod) readLog(ctx context.Context, session *api.Session) {
	ctx, cancel := context.WithTimeout(ctx, kubeletTimeout)
	defer cancel()
	data, err := session.Get(ctx, "pods", p.Namespace, p.Name+"/log",
		"container", p.crashed, "previous", "true", "tailLines", "200", "limitBytes", "262144")
	if err != nil {
		session.Miss(Logs, api.Reason("get", "pods/log in "+p.Namespace, err))
		return
	}
	if text := strings.TrimSpace(strings.ToValidUTF8(string(data), "?")); text != "" {
		p.Log = strings.Split(text, "\n")
	}
}

// Selected reports whether the pod has all of these labels. An empty selector selects nothing.
func (p Pod) Selected(selector map[string]string) bool {
	for key, value := range selector {
		if p.Labels[key] != value {
			return false
		}
	}
	return len(selector) > 0
}

// PodsOf returns the pods that a Deployment selects.
func (w Workloads) PodsOf(d Deployment) []Pod {
	var pods []Pod
	for _, pod := range w.Pods {
		if pod.Namespace == d.Namespace && pod.Selected(d.Spec.Selector.MatchLabels) && !pod.Deleting() {
			pods = append(pods, pod)
		}
	}
	return pods
}
