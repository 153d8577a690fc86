package harvester

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// changePower serves KubeVirt's start, stop and restart subresources for the user.
func (c *controller) changePower(ctx context.Context, req call) error {
	resource := schema.GroupResource{Group: req.APIGroup, Resource: req.Resource}
	if req.Verb != "update" || req.Resource != c.api.vms.plural || !slices.Contains([]string{"start", "stop", "restart"}, req.Subresource) {
		return apierrors.NewMethodNotSupported(resource, req.Verb+" "+req.Subresource)
	}
	allowed, err := userMay(ctx, c.api, authorizationv1.SubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
		Verb: req.Verb, Group: req.APIGroup, Resource: req.Resource, Subresource: req.Subresource, Namespace: req.Namespace, Name: req.Name,
	}})
	if err != nil || !allowed {
		return cmp.Or(err, refusal(http.StatusForbidden, "%s %q is forbidden: User %q cannot update resource \"%s/%s\" in API group %q in the namespace %q",
			resource, req.Name, userName, req.Resource, req.Subresource, req.APIGroup, req.Namespace))
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.wakeNow()
	vm, err := c.api.vms.get(ctx, req.Namespace, req.Name)
	if err != nil {
		return err
	}
	vmi, err := c.api.vmis.get(ctx, req.Namespace, req.Name)
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("find the VM's instance: %w", err)
	}
	switch running := err == nil; {
	case req.Subresource == "start" && running:
		return apierrors.NewConflict(resource, vm.Name, errors.New("VM is already running"))
	case req.Subresource != "start" && !running:
		return apierrors.NewConflict(resource, vm.Name, errors.New("VM is not running"))
	case running && vmi.DeletionTimestamp != nil:
		return apierrors.NewConflict(resource, vm.Name, errUnderway)
	case req.Subresource == "restart":
		return c.shutDown(ctx, vmi)
	default:
		return c.switchPower(ctx, vm, req.Subresource == "start")
	}
}

// switchPower changes the run strategy only where that alone decides.
func (c *controller) switchPower(ctx context.Context, vm *kubevirtv1.VirtualMachine, on bool) error {
	p := c.powerOf(vm)
	p.started, p.off = on, !on
	switch strategy := runStrategy(vm); {
	case on && strategy == kubevirtv1.RunStrategyHalted:
		return c.api.vms.patch(ctx, vm, "", runStrategyPatch(cmp.Or(vm.Annotations[runStrategyKey], string(kubevirtv1.RunStrategyAlways))))
	case !on && strategy == kubevirtv1.RunStrategyAlways:
		return c.api.vms.patch(ctx, vm, "", runStrategyPatch(string(kubevirtv1.RunStrategyHalted)))
	}
	return nil
}

func runStrategyPatch(strategy string) fields {
	return fields{"spec": fields{"running": nil, "runStrategy": strategy}}
}
