package harvester

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// need is a set of rights without which a cluster cannot be both made and removed.
type need struct {
	query
	verbs []string
}

func (t Target) needs(image ImageSource) []need {
	return []need{
		{t.inNamespace(kindVM), []string{"list", "watch", "create", "patch", "delete"}},
		{t.inNamespace(kindVMI), []string{"list", "watch"}},
		{t.inNamespace(kindClaim), []string{"list", "watch", "delete"}},
		{t.inNamespace(kindLease), []string{"list", "watch", "create", "update", "delete"}},
		{t.beside(kindImage, image.Reference), []string{"list", "watch"}},
		{t.beside(kindNetwork, t.Network), []string{"list", "watch"}},
	}
}

func (c *Client) missingRights(ctx context.Context, needs []need) ([]Right, error) {
	var answers []*Right
	var group errgroup.Group
	for _, n := range needs {
		for _, verb := range n.verbs {
			missing := new(Right)
			answers = append(answers, missing)
			group.Go(func() error {
				allowed, err := c.allowed(ctx, verb, n.query)
				if err == nil && !allowed {
					*missing = Right{Verb: verb, Resource: n.kind.String(), Namespace: n.namespace}
				}
				return err
			})
		}
	}
	err := group.Wait()
	var rights []Right
	for _, right := range slices.DeleteFunc(answers, func(r *Right) bool { return *r == Right{} }) {
		rights = append(rights, *right)
	}
	return rights, err
}

func (c *Client) allowed(ctx context.Context, verb string, q query) (allowed bool, err error) {
	attributes := authorizationv1.ResourceAttributes{
		Namespace: q.namespace, Verb: verb, Group: q.kind.group(), Resource: q.kind.plural(), Subresource: q.subresource,
	}
	if q.kind == kindLease && verb != "create" {
		// A role may name the one Lease.
		attributes.Name = c.target.leaseName()
	}
	review := &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &attributes},
	}
	err = c.call(ctx, "create", kindAccessReview, func(ctx context.Context) error {
		answer, err := c.kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		allowed = err == nil && answer.Status.Allowed
		return err
	})
	return allowed, err
}
