package harvester

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

const subresourcesGroup = "subresources.kubevirt.io"

func allVerbs() []string {
	return []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}
}

// userResources is what the user may act on, by API group. RBAC cannot deny, so taking one right away
// needs all the others spelled out.
func userResources() map[string][]string {
	resources := map[string][]string{
		"": {
			"namespaces", "nodes", "pods", "pods/log", "events", "persistentvolumeclaims", "persistentvolumes",
			"resourcequotas", "limitranges", "configmaps", "secrets", "services", "serviceaccounts",
		},
		"events.k8s.io":        {"events"},
		"coordination.k8s.io":  {"leases"},
		"storage.k8s.io":       {"storageclasses"},
		"apiextensions.k8s.io": {"customresourcedefinitions"},
		subresourcesGroup:      {"virtualmachines/start", "virtualmachines/stop", "virtualmachines/restart"},
	}
	for _, kind := range customKinds() {
		group, _, _ := strings.Cut(kind.apiVersion, "/")
		resources[group] = append(resources[group], kind.plural)
	}
	return resources
}

// userRules is every right but those that missing names as VERB/RESOURCE.
func userRules(missing []string) ([]rbacv1.PolicyRule, error) {
	if len(missing) == 0 {
		return []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}}, nil
	}
	var rules []rbacv1.PolicyRule
	unused := slices.Clone(missing)
	for group, resources := range userResources() {
		for _, resource := range resources {
			verbs := slices.DeleteFunc(allVerbs(), func(verb string) bool {
				names := func(right string) bool {
					right = cmp.Or(right, "create/virtualmachines")
					return right == verb+"/"+resource || right == "*/"+resource
				}
				unused = slices.DeleteFunc(unused, names)
				return slices.ContainsFunc(missing, names)
			})
			if len(verbs) > 0 {
				rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs})
			}
		}
	}
	if len(unused) > 0 {
		return nil, fmt.Errorf("%q is no right that the user has: write VERB/RESOURCE, such as list/virtualmachineimages", unused[0])
	}
	return rules, nil
}

// grantRights writes the user's roles, and returns once the authoriser has seen them.
func grantRights(ctx context.Context, api *client, set faults.Set) error {
	rules, err := userRules(set.Targets(faults.RightMissing))
	if err != nil {
		return err
	}
	clusterRules := rules
	if set.Has(faults.NamespaceRightsOnly, "") {
		clusterRules = nil
	}
	if err := api.roles.update(ctx, &rbacv1.ClusterRole{ObjectMeta: named("", userName+"-namespace"), Rules: rules}, ""); err != nil {
		return err
	}
	// The authoriser sees roles in order, so a right that is new with the last write shows that it has both.
	marker := fmt.Sprintf("/revision/%d", api.writes.Load())
	clusterRules = append(slices.Clone(clusterRules), rbacv1.PolicyRule{NonResourceURLs: []string{marker}, Verbs: []string{"get"}})
	if err := api.roles.update(ctx, &rbacv1.ClusterRole{ObjectMeta: named("", userName+"-cluster"), Rules: clusterRules}, ""); err != nil {
		return err
	}
	return await(ctx, "the user's rights", func() error {
		allowed, err := userMay(ctx, api, authorizationv1.SubjectAccessReviewSpec{
			NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: marker},
		})
		if err == nil && !allowed {
			return errors.New("the old ones are in force")
		}
		return err
	})
}

func userMay(ctx context.Context, api *client, action authorizationv1.SubjectAccessReviewSpec) (bool, error) {
	action.User = userName
	review := &authorizationv1.SubjectAccessReview{Spec: action}
	err := api.reviews.create(ctx, review)
	return review.Status.Allowed, err
}
