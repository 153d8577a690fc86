package capirig

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Want ends the test unless the run ended with this exit code, in this phase and with just these blockers.
func (o Outcome) Want(t testing.TB, exitCode int, phase string, blockers ...string) {
	t.Helper()
	slices.Sort(blockers)
	if o.ExitCode != exitCode || o.Report.Phase != phase || !slices.Equal(o.Findings("blocker"), blockers) {
		t.Fatalf("got exit code %d, phase %q and blockers %q\nwant %d, %q and %q\n%s%s",
			o.ExitCode, o.Report.Phase, o.Findings("blocker"), exitCode, phase, blockers, o.Stderr, o.Stdout)
	}
}

// WantSame compares objects in all but what changes with any write.
func WantSame(t testing.TB, what string, want, got map[string]*Object) {
	t.Helper()
	if diff := cmp.Diff(without(want), without(got), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func without(objects map[string]*Object, paths ...[]string) map[string]*Object {
	all := map[string]*Object{}
	for id, o := range objects {
		all[id] = o.DeepCopy()
		for _, path := range append(paths, []string{"metadata", "resourceVersion"}, []string{"metadata", "generation"}, []string{"metadata", "managedFields"}) {
			unstructured.RemoveNestedField(all[id].Object, path...)
		}
	}
	return all
}

// WantMoved checks that the target has the namespace's objects as they were before the move, and that the
// source has them still, paused.
func (r *Rig) WantMoved(t testing.TB, namespace string, before map[string]*Object) {
	t.Helper()
	source, target := r.Source.Objects(namespace), r.Target.Objects(namespace)
	pause := [][]string{{"metadata", "annotations"}, {"spec", "paused"}}
	WantSame(t, "the source, but for its pause", without(before, pause...), without(source, pause...))
	for id, o := range source {
		if o.GetKind() != "Secret" && !paused(o) {
			t.Errorf("%s is not paused on the source", id)
		}
	}

	want := without(before)
	maps.DeleteFunc(want, func(_ string, o *Object) bool { return o.GetName() == "unrelated" })
	for id, o := range want {
		owners := o.GetOwnerReferences()
		for i, owner := range owners {
			if copied := target[owner.Kind+" "+namespace+"/"+owner.Name]; copied != nil {
				owners[i].UID = copied.GetUID()
			}
		}
		o.SetOwnerReferences(owners)
		// Without its fields, the topology controller could never remove one.
		if target[id] != nil && !slices.ContainsFunc(target[id].GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool { return f.Manager == "capi-topology" }) {
			t.Errorf("%s has lost its field manager on the target", id)
		}
	}
	own := [][]string{{"metadata", "uid"}, {"metadata", "creationTimestamp"}, {"status"}}
	WantSame(t, "the target", without(want, own...), without(target, own...))
}
