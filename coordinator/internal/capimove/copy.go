package capimove

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// copyVerified ends with the source paused and a paused, equal copy on the target. A copy that differs, as
// when the source changed between two runs, is made once more from nothing.
func (r *run) copyVerified(ctx context.Context) error {
	for again := false; ; again = true {
		if err := r.copy(ctx); err != nil {
			return err
		}
		target, differences, err := r.verify(ctx)
		if err != nil || len(differences) == 0 {
			return err
		}
		if again {
			return blockedBy(differences...)
		}
		r.Progress(fmt.Sprintf("Starting the copy again, since %s differs", differences[0].Subject))
		if _, err := r.discard(ctx, target); err != nil {
			return err
		}
	}
}

func (r *run) copy(ctx context.Context) error {
	p, err := r.fence(ctx)
	if err != nil {
		return err
	}
	// The source ran on between the first checks and the pause.
	target, err := r.check(ctx, p)
	if err != nil {
		return err
	}
	r.Progress(fmt.Sprintf("Copying %d objects", len(p.objects)))
	return runMover(ctx, p.source, r.Namespace, &copier{id: r.journal.ID, from: r.From, target: target, namespaces: map[string]bool{"": true}})
}

// copier creates objects on the target, each paused and marked from its first moment.
type copier struct {
	id         string
	from       *Side
	target     survey
	namespaces map[string]bool
}

func (c *copier) create(ctx context.Context, o object) error {
	ref := o.ref()
	// The checks have shown that it is an earlier run's copy, or the target's own and equal.
	if existing, found := c.target.byRef[ref]; found {
		existing.DeepCopyInto(o.Unstructured)
		return nil
	}
	if err := c.ensureNamespace(ctx, ref.Namespace); err != nil {
		return refused("Namespace "+ref.Namespace, err)
	}
	o.SetUID("")
	annotations := o.GetAnnotations()
	delete(annotations, movedAnnotation)
	o.SetAnnotations(annotations)
	o.annotate(copiedAnnotation, c.id)
	if !ref.isData() && !o.hasAnnotation(pausedAnnotation) {
		o.annotate(pausedAnnotation, c.id)
	}
	created, err := c.target.client(ref).Create(ctx, o.Unstructured, metav1.CreateOptions{})
	if err != nil {
		return refused(ref.String(), err)
	}
	created.DeepCopyInto(o.Unstructured)
	return nil
}

func (c *copier) amend(ctx context.Context, o object, patch []byte) error {
	if o.annotation(copiedAnnotation) != c.id {
		return nil
	}
	_, err := c.target.client(o.ref()).Patch(ctx, o.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	return refused(o.ref().String(), err)
}

// ensureNamespace keeps the labels, by which providers' identities select namespaces.
func (c *copier) ensureNamespace(ctx context.Context, name string) error {
	if c.namespaces[name] {
		return nil
	}
	c.namespaces[name] = true
	namespaces := c.target.side.typed.CoreV1().Namespaces()
	if _, err := namespaces.Get(ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	original, err := c.from.typed.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: original.Labels}}, metav1.CreateOptions{})
	return err
}

// refused makes a finding of the target's answer, and leaves a failure to get one as an error.
func refused(subject string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(*apierrors.StatusError)):
		return blockedBy(blocker(codeCopyRefused, subject, "the target does not accept it",
			"Mend what the target names, such as a webhook that is down or a missing right, and run this again.", seen("target", "%v", err)))
	}
	return fmt.Errorf("copy %s: %w", subject, err)
}
