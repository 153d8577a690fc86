package capimove

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// verify reads both clusters afresh, and compares them. Its findings name fields and never their values.
func (r *run) verify(ctx context.Context) (target survey, differences []finding.Finding, err error) {
	r.Progress("Verifying the copy")
	p, err := makePlan(ctx, r.source, r.Namespace)
	if err != nil {
		return survey{}, nil, err
	}
	if target, err = r.target.survey(ctx); err != nil {
		return survey{}, nil, err
	}
	if err := blockedBy(r.unpausedCopies(target)...); err != nil {
		return survey{}, nil, err
	}
	r.objects = refs(p.objects)
	differences = unpausedOnSource(where(p.fenced(), func(o object) bool { return !o.held() }))
	differs := func(ref Ref, how string) {
		differences = append(differences, blocker(codeCopyDiffers, ref.String(), "the target's copy is not the source's object",
			"Look on the target for an older CRD that drops fields or a webhook that changes them, and on the source for something that still writes.",
			seen("both clusters", "%s", how)))
	}
	for _, o := range p.objects {
		if how := r.compare(o, target); how != "" {
			differs(o.ref(), how)
		}
	}
	for _, extra := range target.annotated(copiedAnnotation, r.journal.ID) {
		if original, found := p.source.byRef[extra.ref()]; !found || !p.moves(original) {
			differs(extra.ref(), "it was copied, and is no longer part of the move")
		}
	}
	return target, differences, nil
}

func (r *run) compare(original object, target survey) string {
	copied, found := target.byRef[original.ref()]
	switch {
	case !found:
		return "the target lacks it"
	case copied.GetDeletionTimestamp() != nil || original.GetDeletionTimestamp() != nil:
		return "it is being deleted"
	}
	if path := contentDifference(original, copied); path != "" {
		return path + " differs"
	}
	if copied.annotation(copiedAnnotation) != r.journal.ID {
		return "" // the target's own, with its own metadata
	}
	annotations := original.GetAnnotations()
	delete(annotations, movedAnnotation)
	delete(annotations, copiedAnnotation)
	switch {
	case !contains(copied.GetLabels(), original.GetLabels()):
		return "its labels differ"
	case !contains(copied.GetAnnotations(), annotations):
		return "its annotations differ"
	}
	for _, owner := range original.GetOwnerReferences() {
		if !slices.ContainsFunc(copied.GetOwnerReferences(), func(theirs metav1.OwnerReference) bool {
			return target.resolves(theirs, copied) && theirs.Kind == owner.Kind && theirs.Name == owner.Name &&
				ptr.Deref(theirs.Controller, false) == ptr.Deref(owner.Controller, false)
		}) {
			return fmt.Sprintf("the target's %s %s does not own it", owner.Kind, owner.Name)
		}
	}
	return ""
}

// resolves reports whether the owner exists with that UID. If not, the garbage collector deletes the dependent.
func (s survey) resolves(owner metav1.OwnerReference, dependent object) bool {
	typed := metav1.TypeMeta{APIVersion: owner.APIVersion, Kind: owner.Kind}
	for _, namespace := range []string{dependent.GetNamespace(), ""} {
		if o, found := s.byRef[Ref{Group: typed.GroupVersionKind().Group, Kind: owner.Kind, Namespace: namespace, Name: owner.Name}]; found {
			return o.GetUID() == owner.UID
		}
	}
	return false
}

func contains(all, some map[string]string) bool {
	for key, value := range some {
		if theirs, found := all[key]; !found || theirs != value {
			return false
		}
	}
	return true
}

// contentDifference names a field outside metadata and status in which the copy differs. A later provider
// may add defaults, but a Secret or ConfigMap must be the same.
func contentDifference(original, copied object) string {
	content := func(o object) map[string]any {
		all := maps.Clone(o.Object)
		delete(all, "metadata")
		delete(all, "status")
		return all
	}
	path := lacking("", content(original), content(copied))
	if path == "" && original.ref().isData() {
		path = lacking("", content(copied), content(original))
	}
	if path == "" {
		return ""
	}
	return path[1:]
}

// lacking is the path of the first value of want that got lacks.
func lacking(path string, want, got any) string {
	switch want := want.(type) {
	case map[string]any:
		got, _ := got.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(want)) {
			if found := lacking(path+"."+key, want[key], got[key]); found != "" {
				return found
			}
		}
	case []any:
		got, _ := got.([]any)
		if len(got) != len(want) {
			return path
		}
		for i := range want {
			if found := lacking(fmt.Sprintf("%s[%d]", path, i), want[i], got[i]); found != "" {
				return found
			}
		}
	case nil:
	default:
		if !reflect.DeepEqual(want, got) {
			return path
		}
	}
	return ""
}

// unpausedCopies finds copies that somebody has set running before the commit.
func (r *run) unpausedCopies(target survey) (findings []finding.Finding) {
	for _, o := range where(r.copies(target), func(o object) bool { return !o.held() }) {
		remedy := "Pause it with " + r.To.command("kubectl", "annotate %s %s=%s", o.ref().kubectl(), pausedAnnotation, r.journal.ID)
		if o.ref().is("Cluster") {
			remedy += " and set its spec.paused"
		}
		findings = append(findings, blocker(codeCopyUnpaused, o.ref().String(), "its copy runs on the target, though the move is not committed",
			remedy+". Look for machines that the target has made, and run this again.", seen("target", "it is not paused")))
	}
	return findings
}

func (r *run) copies(target survey) []object {
	if r.journal.ID == "" {
		return nil
	}
	return target.annotated(copiedAnnotation, r.journal.ID)
}
