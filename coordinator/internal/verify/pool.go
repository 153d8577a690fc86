package verify

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

func (r *run) checkPool(ctx context.Context) (string, error) {
	metalLB, planned := r.graph.Addon(addons.MetalLB)
	if !planned {
		return "", skip("the cluster has no load balancer")
	}
	pool := r.spec.Network.LoadBalancerPool
	return r.soon(ctx, func(ctx context.Context) (string, error) {
		if err := r.poolAdvertised(ctx, metalLB.Namespace); err != nil {
			return "", err
		}
		s := r.now()
		if others := strangers(s, s.PoolAddresses()...); len(others) > 0 {
			return "", &failure{"another machine uses an address of the pool", others, "Take the address off that machine, and the pool out of the DHCP range."}
		}
		address, err := r.ingressAddress()
		if err != nil {
			return "", err
		}
		if !pool.Contains(address) {
			return "", &failure{
				"Traefik's address is not of the pool", seen(byKubernetes, "Service %s has %s, and the pool is %s", steps.IngressService, address, pool),
				"Remove the other pool or load balancer that gave it, or put its range in network.loadBalancerPool.",
			}
		}
		return fmt.Sprintf("%s is advertised, and Traefik has %s", pool, address), nil
	})
}

// poolAdvertised looks for an IPAddressPool with the cluster file's range, and an L2Advertisement that covers it.
func (r *run) poolAdvertised(ctx context.Context, namespace string) error {
	list := func(resource, field string) (map[string][]string, error) {
		objects, err := r.kube.Dynamic.Resource(schema.GroupVersionResource{Group: "metallb.io", Version: "v1beta1", Resource: resource}).
			Namespace(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("list MetalLB's %s: %w", resource, err)
		}
		values := map[string][]string{}
		for _, object := range objects.Items {
			values[object.GetName()], _, _ = unstructured.NestedStringSlice(object.Object, "spec", field)
		}
		return values, nil
	}
	pools, err := list("ipaddresspools", "addresses")
	if err != nil {
		return err
	}
	advertisements, err := list("l2advertisements", "ipAddressPools")
	if err != nil {
		return err
	}
	wanted := r.spec.Network.LoadBalancerPool.String()
	f := &failure{
		"MetalLB has no pool " + wanted, seen(byKubernetes, "its IPAddressPools are: %s", describeLists(pools)),
		fmt.Sprintf("Give an IPAddressPool in %s these addresses, and an L2Advertisement that names it.", namespace),
	}
	for name, addresses := range pools {
		if !slices.Contains(addresses, wanted) {
			continue
		}
		for _, covered := range advertisements {
			if len(covered) == 0 || slices.Contains(covered, name) {
				return nil
			}
		}
		f.cause, f.evidence = "nothing advertises pool "+name, seen(byKubernetes, "MetalLB's L2Advertisements are: %s", describeLists(advertisements))
	}
	return f
}

func describeLists(lists map[string][]string) string {
	var described []string
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		described = append(described, fmt.Sprintf("%s (%s)", name, strings.Join(lists[name], ", ")))
	}
	return cmp.Or(strings.Join(described, ", "), "none")
}

// ingressAddress is where Traefik is reached.
func (r *run) ingressAddress() (netip.Addr, error) {
	address := r.kubernetes.Load().LoadBalancers[steps.IngressService].Address
	if !address.IsValid() {
		return address, &failure{
			"Traefik has no address", seen(byKubernetes, "Service %s is no LoadBalancer with an address", steps.IngressService),
			r.askStatus("See that MetalLB's controller runs and that the pool has a free address."),
		}
	}
	return address, nil
}
