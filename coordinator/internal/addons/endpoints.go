package addons

import (
	"context"
	"errors"
	"regexp"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// webhookService finds a Service's name and namespace in the URL of a failed webhook call.
var webhookService = regexp.MustCompile(`https://([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b`)

// checkEndpoints tells a webhook without endpoints from one that refuses or hangs. Talos's API server
// dials the Service's own address, so its error does not.
func (i *Installer) checkEndpoints(ctx context.Context, err error) error {
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.reason != ReasonWebhookRefused && failure.reason != ReasonWebhookTimeout {
		return err
	}
	service := webhookService.FindStringSubmatch(err.Error())
	if service == nil {
		return err
	}
	name, namespace := service[1], service[2]
	list, listErr := i.client.Typed.DiscoveryV1().EndpointSlices(namespace).
		List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + name})
	if listErr != nil || len(list.Items) == 0 || slices.ContainsFunc(list.Items, hasReadyEndpoint) {
		return err
	}
	return transient(ReasonWebhookNoEndpoints, "no pod is a ready endpoint of Service %s/%s: %w", namespace, name, failure.err)
}

func hasReadyEndpoint(slice discoveryv1.EndpointSlice) bool {
	return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) })
}
