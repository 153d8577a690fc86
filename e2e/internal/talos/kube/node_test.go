package kube

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestNodeKeepsWhatIsNotTalos(t *testing.T) {
	theirs := corev1.Taint{Key: "theirs", Effect: corev1.TaintEffectNoExecute}
	original := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"taken": "theirs"}, Annotations: map[string]string{}},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{theirs}},
	}
	spec := nodeSpec{Labels: map[string]string{"taken": "ours", "new": "ours"}, Taints: map[string]string{"ours": "yes:NoSchedule"}}

	applied := spec.applyTo(original)
	if diff := cmp.Diff(map[string]string{"taken": "theirs", "new": "ours"}, applied.Labels); diff != "" {
		t.Errorf("labels (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]corev1.Taint{theirs, {Key: "ours", Value: "yes", Effect: corev1.TaintEffectNoSchedule}}, applied.Spec.Taints); diff != "" {
		t.Errorf("taints (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(applied, spec.applyTo(applied)); diff != "" {
		t.Errorf("a second pass changed the node:\n%s", diff)
	}
	if diff := cmp.Diff(original, nodeSpec{}.applyTo(applied)); diff != "" {
		t.Errorf("an empty config left something behind:\n%s", diff)
	}
}
