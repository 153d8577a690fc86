package addons

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestAfterAChangeOnlyNewPodsCount(t *testing.T) {
	ours := metav1.ObjectMeta{Name: "w", Namespace: "elsewhere", Generation: 2, Annotations: map[string]string{
		"meta.helm.sh/release-name": Cilium, "meta.helm.sh/release-namespace": "kube-system",
	}}
	deployment := func(observed int64, pods, updated, ready int32) runtime.Object {
		return &appsv1.Deployment{ObjectMeta: ours, Status: appsv1.DeploymentStatus{
			ObservedGeneration: observed, Replicas: pods, UpdatedReplicas: updated, ReadyReplicas: ready,
		}}
	}
	daemonSet := func(updated, ready int32) runtime.Object {
		return &appsv1.DaemonSet{ObjectMeta: ours, Status: appsv1.DaemonSetStatus{
			ObservedGeneration: 2, DesiredNumberScheduled: 3, UpdatedNumberScheduled: updated, NumberReady: ready,
		}}
	}
	down := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "down"}}
	for name, c := range map[string]struct {
		objects []runtime.Object
		done    bool
	}{
		"the controller has not seen the change": {[]runtime.Object{deployment(1, 1, 1, 1)}, false},
		"only the old pod is ready":              {[]runtime.Object{deployment(2, 2, 1, 1)}, false},
		"the new pod is ready":                   {[]runtime.Object{deployment(2, 1, 1, 1)}, true},
		"a node has an old pod":                  {[]runtime.Object{daemonSet(2, 3)}, false},
		"a node's new pod is not ready":          {[]runtime.Object{daemonSet(3, 2)}, false},
		"that node is down":                      {[]runtime.Object{daemonSet(2, 2), down}, true},
		"a member is missing":                    {[]runtime.Object{&appsv1.StatefulSet{ObjectMeta: ours}}, false},
		"somebody else's is unready":             {[]runtime.Object{&appsv1.Deployment{}}, true},
	} {
		installer, _ := fakeInstaller(c.objects...)
		if err := installer.Prove(t.Context(), planned(t, everything(), Cilium), true); (err == nil) != c.done {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
