package metallb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"

	"github.com/furrow-dev/furrow/e2e/internal/addons/admission"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

type controller struct {
	pod.Container
	pools *kube.Cache[pool]
	// failures has the last reason reported for each service's UID, so that it is reported once.
	failures map[string]string
}

// Controller gives services their addresses and serves the validating webhook.
func Controller(ctx context.Context, container pod.Container) error {
	api := container.API
	authority, err := admission.Authority(ctx, api, "metallb-webhook-cert")
	if err != nil {
		return err
	}
	loop := api.NewLoop()
	c := &controller{Container: container, failures: map[string]string{}}
	c.pools = kube.Watch[pool](ctx, loop, kube.Path(apiVersion, api.Namespace, "ipaddresspools"))
	kube.Watch[service](ctx, loop, kube.Path("v1", "", "services"))
	configurations := kube.Watch[admission.Configuration](ctx, loop, admission.ConfigurationsPath)
	go loop.Run(ctx, func(ctx context.Context) error {
		configuration, _ := configurations.Get("metallb-webhook-configuration")
		return errors.Join(configuration.Inject(ctx, api, admission.ConfigurationsPath, authority.CertPEM), c.assignAll(ctx))
	})
	webhook := admission.Webhook{
		Addon: "metallb", Address: ":9443", DNSName: "metallb-webhook-service." + api.Namespace + ".svc",
		Authority: authority, Lab: c.Lab, Validate: c.validate,
	}
	return webhook.Run(ctx, func() error { return pod.Healthy(ctx, ":7472") })
}

func (c *controller) validate(ctx context.Context, request admission.Request) error {
	if request.Namespace != c.API.Namespace {
		return fmt.Errorf("resource must be created in %s namespace", c.API.Namespace)
	}
	if request.Kind.Kind != "IPAddressPool" {
		return nil
	}
	var candidate pool
	if err := json.Unmarshal(request.Object, &candidate); err != nil {
		return fmt.Errorf("decode pool: %w", err)
	}
	others, err := kube.List[pool](ctx, c.API, kube.Path(apiVersion, c.API.Namespace, "ipaddresspools"))
	if err != nil {
		return fmt.Errorf("list pools: %w", err)
	}
	return candidate.check(others)
}

func (c *controller) assignAll(ctx context.Context) error {
	// A cache could lack the last pass's writes, and an address would be given out twice.
	services, err := kube.List[service](ctx, c.API, kube.Path("v1", "", "services"))
	if err != nil {
		return fmt.Errorf("list services: %w", err)
	}
	pools, taken := c.pools.Items(), map[netip.Addr]string{}
	for _, s := range services {
		if s.balanced() && s.address().IsValid() {
			taken[s.address()] = s.Key()
		}
	}
	for _, s := range services {
		if s.balanced() {
			err = errors.Join(err, c.assign(ctx, s, pools, taken))
		}
	}
	for _, p := range pools {
		if usage := p.usage(taken); usage != p.Status {
			err = errors.Join(err, c.API.Merge(ctx, kube.Path(apiVersion, p.Namespace, "ipaddresspools", p.Name, "status"), kube.Fields{"status": usage}))
		}
	}
	return err
}

func (c *controller) assign(ctx context.Context, s service, pools []pool, taken map[netip.Addr]string) error {
	event := kube.Event{About: s.Refer("Service"), Component: "metallb-controller"}
	address, failure := allocate(s, pools, taken)
	if failure != nil && c.failures[s.UID] != failure.Error() {
		c.failures[s.UID] = failure.Error()
		event.Warning, event.Reason, event.Message = true, "AllocationFailed", fmt.Sprintf("Failed to allocate IP for %q: %s", s.Key(), failure)
		c.API.Record(ctx, event)
	}
	if address == s.address() {
		return nil
	}
	var assigned []ingress
	annotations := kube.Fields{"metallb.io/ip-allocated-from-pool": nil}
	if p, ok := poolOf(pools, address); ok {
		assigned, annotations["metallb.io/ip-allocated-from-pool"] = []ingress{{IP: address}}, p.Name
		taken[address] = s.Key()
	}
	err := c.API.Merge(ctx, kube.Path("v1", s.Namespace, "services", s.Name, "status"), kube.Fields{
		"metadata": kube.Fields{"annotations": annotations},
		"status":   kube.Fields{"loadBalancer": kube.Fields{"ingress": assigned}},
	})
	if err != nil || assigned == nil {
		return err
	}
	delete(c.failures, s.UID)
	event.Reason, event.Message = "IPAllocated", fmt.Sprintf("Assigned IP [%q]", address)
	c.API.Record(ctx, event)
	c.Lab.Condition("address-allocated", s.Key(), address.String())
	return nil
}
