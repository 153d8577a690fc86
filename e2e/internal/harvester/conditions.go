package harvester

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// checkTargets refuses a fault whose target cannot be meant.
func checkTargets(set faults.Set) error {
	_, err := userRules(set.Targets(faults.RightMissing))
	errs := []error{err}
	for _, fault := range set {
		switch fault.Name {
		case faults.Quota, faults.StorageQuota:
			if _, err := quantity.ParseQuantity(cmp.Or(fault.Target, "0")); err != nil {
				errs = append(errs, fmt.Errorf("%s is no quantity: write one such as %s=16Gi", fault.Target, fault.Name))
			}
		case faults.Unschedulable:
			if fault.Target != "" && !slices.Contains(hostNames(), fault.Target) {
				errs = append(errs, fmt.Errorf("no host %q: name one of %v, or none for all", fault.Target, hostNames()))
			}
		case faults.ImageCompressed:
			if fault.Target != "" && fault.Target != rejected {
				errs = append(errs, fmt.Errorf("%s takes no target but %s", fault.Name, rejected))
			}
		case faults.HoldWrite, faults.HoldReply, faults.DropReply:
			errs = append(errs, checkWriteTarget(fault))
		}
	}
	return errors.Join(errs...)
}

// changeObjects brings about the faults that are a matter of what the cluster holds. It touches only what
// changed, so that a test's own edits stay.
func (h *Harvester) changeObjects(ctx context.Context, before, now faults.Set) error {
	var errs []error
	on := func(change func(context.Context, *client, faults.Set) error, names ...faults.Name) {
		changed := func(name faults.Name) bool { return !slices.Equal(before.Targets(name), now.Targets(name)) }
		if slices.ContainsFunc(names, changed) {
			errs = append(errs, change(ctx, h.api, now))
		}
	}
	on(grantRights, faults.RightMissing, faults.NamespaceRightsOnly)
	on(cordonHosts, faults.Unschedulable)
	on(fillHosts, faults.NoCapacity)
	on(setQuota, faults.Quota, faults.StorageQuota)
	on(h.controller.reimportGuideImage, faults.ImageISO, faults.ImageCompressed, faults.ImageImportFailing, faults.ImageImportStalled)
	return errors.Join(errs...)
}

func cordonHosts(ctx context.Context, api *client, set faults.Set) error {
	var errs []error
	for _, host := range hostNames() {
		patch := fields{"spec": fields{"unschedulable": set.Has(faults.Unschedulable, host)}}
		errs = append(errs, api.nodes.patch(ctx, &corev1.Node{ObjectMeta: named("", host)}, "", patch))
	}
	return errors.Join(errs...)
}

// fillHosts gives each host a pod that takes nearly all the memory that is left, or takes it away.
func fillHosts(ctx context.Context, api *client, set faults.Set) error {
	nodes, nodesErr := api.nodes.list(ctx, "")
	pods, podsErr := api.pods.list(ctx, "")
	errs := []error{nodesErr, podsErr}
	for _, node := range nodes {
		pod := &corev1.Pod{ObjectMeta: named("harvester-public", "batch-"+node.Name)}
		if !set.Has(faults.NoCapacity, "") {
			errs = append(errs, api.pods.delete(ctx, pod))
			continue
		}
		taken := max(0, unrequested(node, pods, corev1.ResourceMemory)/1000-2*gib)
		pod.Spec = corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{
			Name: "batch", Image: "batch",
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceMemory: bytesOf(taken)}},
		}}}
		errs = append(errs, api.pods.create(ctx, pod))
	}
	return errors.Join(errs...)
}

// setQuota does what Rancher does for a project's limits: a ResourceQuota, and an annotation on the namespace.
func setQuota(ctx context.Context, api *client, set faults.Set) error {
	quota := &corev1.ResourceQuota{ObjectMeta: named(guideNamespace, "default-q7x2m")}
	quota.Labels = map[string]string{"resourcequota.management.cattle.io/default-resource-quota": "true"}
	quota.Spec.Hard = corev1.ResourceList{}
	limits := map[string]string{}
	for _, size := range set.Targets(faults.Quota) {
		limits["limitsMemory"] = cmp.Or(size, "8Gi")
		quota.Spec.Hard[corev1.ResourceLimitsMemory] = quantity.MustParse(limits["limitsMemory"])
	}
	for _, size := range set.Targets(faults.StorageQuota) {
		limits["requestsStorage"] = cmp.Or(size, "40Gi")
		quota.Spec.Hard[corev1.ResourceRequestsStorage] = quantity.MustParse(limits["requestsStorage"])
	}
	const key = "field.cattle.io/resourceQuota"
	annotations := fields{key: nil}
	err := api.quotas.delete(ctx, quota)
	if err == nil && len(limits) > 0 {
		annotations[key] = jsonText(fields{"limit": limits})
		err = api.quotas.create(ctx, quota)
	}
	namespace := &corev1.Namespace{ObjectMeta: named("", guideNamespace)}
	return errors.Join(err, api.namespaces.patch(ctx, namespace, "", fields{"metadata": fields{"annotations": annotations}}))
}
