package longhorn

import "github.com/furrow-dev/furrow/e2e/internal/addons/kube"

type volume struct {
	kube.Object
	Spec struct {
		Replicas int `json:"numberOfReplicas"`
	} `json:"spec"`
	Status volumeStatus `json:"status,omitzero"`
}

type volumeStatus struct {
	State      string          `json:"state"`
	Robustness string          `json:"robustness"`
	Conditions kube.Conditions `json:"conditions"`
}

// schedule returns the status of a detached volume whose replicas may not share a node.
func (v volume) schedule(nodes []node) volumeStatus {
	usable := 0
	for _, n := range nodes {
		if n.takesReplicas() {
			usable++
		}
	}
	reason := ""
	if usable < v.Spec.Replicas && !v.Status.Conditions.True("Scheduled") {
		reason = "ReplicaSchedulingFailure"
	}
	return volumeStatus{State: "detached", Robustness: "unknown", Conditions: kube.Conditions{condition("Scheduled", reason, "disks are unavailable")}}
}

func (n node) takesReplicas() bool {
	if !n.Spec.AllowScheduling || !n.Status.Conditions.True("Ready") || !n.Status.Conditions.True("Schedulable") {
		return false
	}
	for name, d := range n.Spec.Disks {
		if d.AllowScheduling && n.Status.Disks[name].Conditions.True("Schedulable") {
			return true
		}
	}
	return false
}
