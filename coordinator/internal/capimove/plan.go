package capimove

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// plan is the source at one moment, and which of its objects move.
type plan struct {
	source    survey
	namespace string
	// objects are in the order of copying.
	objects []object
	moving  map[types.UID]bool
}

// makePlan reads the source and rehearses the copy.
func makePlan(ctx context.Context, kinds catalogue, namespace string) (*plan, error) {
	if k, found := kinds.kinds[schema.GroupKind{Group: capiGroup, Kind: "Cluster"}]; found && k.resource.Version != clusterv1.GroupVersion.Version {
		return nil, blockedBy(blocker(codeContractTooOld, "source", "its Cluster API is too old for this move",
			"Upgrade the source to Cluster API v1.11 or later with `clusterctl upgrade`.",
			seen("source", "Clusters are stored as %s, not %s", k.resource.Version, clusterv1.GroupVersion.Version)))
	}
	source, err := kinds.survey(ctx)
	if err != nil {
		return nil, err
	}
	p := &plan{source: source, namespace: namespace, moving: map[types.UID]bool{}}
	err = runMover(ctx, source, namespace, p)
	if dangling, ok := errors.AsType[danglingError](err); ok {
		return nil, blockedBy(blocker(codeReferenceLeftBehind, dangling.missing.String(), "a Cluster or its class needs it, and the source lacks it",
			"Create it on the source.", seen("source", "%s", dangling)))
	}
	return p, err
}

func (p *plan) create(_ context.Context, o object) error {
	original := p.source.byRef[o.ref()]
	p.objects, p.moving[original.GetUID()] = append(p.objects, original), true
	return nil
}

func (p *plan) amend(context.Context, object, []byte) error { return nil }

func (p *plan) moves(o object) bool { return p.moving[o.GetUID()] }

func (p *plan) ownedByMoving(o object) bool {
	return slices.ContainsFunc(o.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return p.moving[owner.UID] })
}

func (p *plan) clusters() []object {
	return where(p.objects, func(o object) bool { return o.ref().is("Cluster") })
}

// fenced are the objects to pause on the source. The others may serve Clusters that stay.
func (p *plan) fenced() []object {
	return where(p.objects, func(o object) bool { return o.GetNamespace() != "" && inScope(o.ref(), p.namespace) })
}

// family is the given objects and all that they own, however indirectly.
func (p *plan) family(roots []Ref) map[types.UID]bool {
	members := map[types.UID]bool{}
	for _, o := range p.objects {
		members[o.GetUID()] = slices.Contains(roots, o.ref()) ||
			slices.ContainsFunc(o.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return members[owner.UID] })
	}
	return members
}
