package harvester

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// usage is what counts against a quota, by the quota's names.
type usage corev1.ResourceList

func (u usage) add(name corev1.ResourceName, amount quantity.Quantity) {
	amount = amount.DeepCopy()
	amount.Add(u[name])
	u[name] = amount
}

func (u usage) addPod(pod *corev1.Pod) {
	u.add(corev1.ResourcePods, quantity.MustParse("1"))
	for _, container := range pod.Spec.Containers {
		for name, amount := range container.Resources.Requests {
			u.add(name, amount)
			u.add("requests."+name, amount)
		}
		for name, amount := range container.Resources.Limits {
			u.add("limits."+name, amount)
		}
	}
}

func (w *world) usageIn(namespace string) usage {
	used := usage{}
	for _, pod := range w.pods {
		if pod.Namespace == namespace {
			used.addPod(pod)
		}
	}
	for _, claim := range w.claims {
		if claim.Namespace == namespace {
			used.add(corev1.ResourceRequestsStorage, bytesOf(requested(claim)))
		}
	}
	return used
}

func (c *controller) syncQuota(ctx context.Context, w *world, quota *corev1.ResourceQuota) error {
	used := w.usageIn(quota.Namespace)
	status := corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: corev1.ResourceList{}}
	for name := range quota.Spec.Hard {
		status.Used[name] = used[name]
	}
	if equality.Semantic.DeepEqual(status, quota.Status) {
		return nil
	}
	quota.Status = status
	return c.api.quotas.update(ctx, quota, "status")
}

// exceededQuota says in Kubernetes' words which quota a new pod would exceed, or "" when none.
func (w *world) exceededQuota(pod *corev1.Pod) string {
	used, wanted := w.usageIn(pod.Namespace), usage{}
	wanted.addPod(pod)
	for _, quota := range w.quotas {
		for _, name := range slices.Sorted(maps.Keys(wanted)) {
			hard, limited := quota.Spec.Hard[name]
			want, have := wanted[name], used[name]
			if limited && quota.Namespace == pod.Namespace && want.MilliValue()+have.MilliValue() > hard.MilliValue() {
				return fmt.Sprintf("exceeded quota: %s, requested: %s=%s, used: %[2]s=%[4]s, limited: %[2]s=%[5]s", quota.Name, name, &want, &have, &hard)
			}
		}
	}
	return ""
}

// haltForQuota stops a VM for good: it does not start again when the quota has room.
func (c *controller) haltForQuota(ctx context.Context, vm *kubevirtv1.VirtualMachine, excess string) error {
	patch := runStrategyPatch(string(kubevirtv1.RunStrategyHalted))
	patch["metadata"] = fields{"annotations": fields{insufficientQuotaKey: excess}}
	return errors.Join(
		c.event(ctx, c.api.vms.reference(vm), corev1.EventTypeWarning, "harvester", "InsufficientResourceQuota", "Set runStrategy to Halted: "+excess),
		c.api.vms.patch(ctx, vm, "", patch))
}
