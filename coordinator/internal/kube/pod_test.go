package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func podWith(status corev1.ContainerStatus) *corev1.Pod {
	status.Name = "app"
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "till-5d9-x", Labels: map[string]string{"pod-template-hash": "5d9"},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "till-5d9", Controller: new(true)}},
		},
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "example.org/till:1"}}},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{status}},
	}
}

func exited(code int32, reason string) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason}}
}

func waiting(reason string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
}

func TestPodReason(t *testing.T) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	after := func(now, last corev1.ContainerState) *corev1.Pod {
		return podWith(corev1.ContainerStatus{RestartCount: 2, State: now, LastTerminationState: last})
	}
	unschedulable := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable"},
	}}}
	initFails := podWith(corev1.ContainerStatus{State: waiting("PodInitializing")})
	initFails.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "init", State: waiting("ImagePullBackOff")}}
	for _, test := range []struct {
		name, want  string
		pod         *corev1.Pod
		previousLog bool
	}{
		{"unschedulable", "Unschedulable", unschedulable, false},
		{"an init container's fault comes first", "ImagePullBackOff", initFails, false},
		{"a first failure", "OOMKilled", podWith(corev1.ContainerStatus{State: exited(137, "OOMKilled")}), false},
		{"backing off", crashLoop, after(waiting(crashLoop), exited(1, "Error")), true},
		{"just crashed again", crashLoop, after(exited(1, "Error"), exited(1, "Error")), false},
		{"between crashes", crashLoop, after(running, exited(1, "Error")), true},
		{"starting after a reboot", "", after(running, exited(255, "Unknown")), false},
	} {
		if got, _ := summarisePod(test.pod); got.Reason != test.want || got.crash.previous != test.previousLog {
			t.Errorf("%s: reason %q, previous log %t; want %q, %t", test.name, got.Reason, got.crash.previous, test.want, test.previousLog)
		}
	}
}
