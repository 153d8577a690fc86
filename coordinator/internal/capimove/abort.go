package capimove

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// removalAttempts is how often a controller may put its finalizer back before that way is given up.
const removalAttempts = 5

// abort restores the source first, since a lost target is a likely reason for it.
func (r *run) abort(ctx context.Context) error {
	switch {
	case r.journal.Phase == NotStarted:
		return NotFoundError(fmt.Sprintf("%s has no move to abort: check --from, and give the --namespace that the move had", r.From.Server))
	case r.committed():
		return blockedBy(blocker(codeMoveCommitted, "journal", "the move is committed, so the target may already be acting",
			"Run this without --abort to finish it, and leave the source paused.", seen("source", "the move to %s is %s", r.journal.TargetServer, r.journal.Phase)))
	case r.targetErr == nil && r.targetID != r.journal.Target:
		r.targetErr = errors.New("it is not the cluster that the move went to")
	}
	var target survey
	if r.targetErr == nil {
		target, r.targetErr = r.target.survey(ctx)
	}
	if err := blockedBy(r.unpausedCopies(target)...); err != nil {
		return err
	}
	if err := r.restoreSource(ctx); err != nil {
		return err
	}
	if r.targetErr != nil {
		return blockedBy(blocker(codeCopyNotRemoved, "target", "the source runs again, but paused copies may be left on the target",
			"If "+r.journal.TargetServer+" still exists, run --abort again with it as --to. Never unpause the copies or delete them by hand.",
			seen("target", "%s: %v", r.To.Server, r.targetErr)))
	}
	r.Progress("Removing the copies from the target")
	removed, err := r.discard(ctx, target)
	r.objects = refs(removed)
	return err
}

func (r *run) restoreSource(ctx context.Context) error {
	r.Progress("Unpausing the source")
	if err := r.journal.write(ctx, Aborting); err != nil {
		return err
	}
	source, err := r.source.survey(ctx)
	if err != nil {
		return err
	}
	if err := r.changeAll(ctx, r.source, clustersLast(source.objects), r.release); err != nil {
		return err
	}
	return r.journal.write(ctx, Aborted)
}

// discard removes this move's copies without a provider's seeing a deletion, which it would carry out on
// real machines. First all lose their owners, so that the garbage collector deletes nothing.
func (r *run) discard(ctx context.Context, target survey) (removed []object, err error) {
	copies, ours := r.copies(target), map[types.UID]bool{}
	for _, o := range copies {
		ours[o.GetUID()] = true
	}
	err = r.changeAll(ctx, r.target, target.objects, func(o object) (metadata, spec fields) {
		owners := slices.DeleteFunc(o.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return ours[owner.UID] || ours[o.GetUID()] })
		if len(owners) == len(o.GetOwnerReferences()) {
			return nil, nil
		}
		return fields{"ownerReferences": owners}, nil
	})
	if err != nil {
		return nil, err
	}
	// A paused Cluster holds providers back until the end, and a class cannot go while a Cluster uses it.
	isClass := func(o object) bool { return o.ref().is("ClusterClass") }
	for _, o := range append(clustersLast(where(copies, func(o object) bool { return !isClass(o) })), where(copies, isClass)...) {
		if err := r.remove(ctx, o.ref()); isBlocked(err) {
			return removed, err
		} else if err != nil && !apierrors.IsNotFound(err) {
			return removed, fmt.Errorf("remove %s from %s: %w", o.ref(), r.To.Server, err)
		}
		removed = append(removed, o)
	}
	return removed, nil
}

// remove deletes a copy on the condition that it has no finalizer, so that it goes at once. Some controllers
// put theirs back even while paused. Only one that has declared the pause may see the deletion.
func (r *run) remove(ctx context.Context, ref Ref) error {
	resource := r.target.client(ref)
	var o object
	for attempt := 1; attempt <= removalAttempts; attempt++ {
		fresh, err := resource.Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if o = (object{fresh}); o.annotation(copiedAnnotation) != r.journal.ID || !o.held() {
			return blockedBy(notRemoved(ref, "it has lost its mark or its pause"))
		}
		trusted := attempt > 1 && (ref.Group == capiGroup || o.condition(clusterv1.PausedCondition))
		if len(o.GetFinalizers()) > 0 && (!trusted || o.GetDeletionTimestamp() != nil) {
			if o, err = patch(ctx, resource, o, fields{"finalizers": nil}, nil); apierrors.IsConflict(err) {
				continue
			} else if err != nil {
				return err
			}
		}
		err = resource.Delete(ctx, ref.Name, metav1.DeleteOptions{
			Preconditions:     &metav1.Preconditions{UID: new(o.GetUID()), ResourceVersion: new(o.GetResourceVersion())},
			PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
		if !apierrors.IsConflict(err) && (err != nil || len(o.GetFinalizers()) == 0) {
			return err
		}
	}
	return blockedBy(notRemoved(ref, "a controller keeps putting its finalizer back, and does not say that it is paused"))
}

func notRemoved(ref Ref, why string) finding.Finding {
	return blocker(codeCopyNotRemoved, ref.String(), "deleting this copy could make its provider delete real infrastructure",
		"Stop that provider's controller on the target, and run this again. Do not delete the copy by hand.", seen("target", "%s", why))
}
