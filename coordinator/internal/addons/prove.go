package addons

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
)

const (
	// proofTimeout outlasts a webhook's longest time-out, so that the API server can say what failed.
	proofTimeout = 35 * time.Second
	dialTimeout  = 3 * time.Second
)

// proof shows that an addon does its job, which ready pods do not. An entry sets at most one field.
type proof struct {
	// DryRun names a manifest that admission must accept.
	DryRun string `json:"dryRun"`
	// Apply names a manifest that configures the addon, and stays.
	Apply string `json:"apply"`
	// StorageClass names a class in which a claim must bind.
	StorageClass string `json:"storageClass"`
	// DialService names a LoadBalancer Service whose address must accept a TCP connection.
	DialService string `json:"dialService"`
	// Serves names resources, as group/version/resource, that the API must serve.
	Serves []string `json:"serves"`
	// Flux says that Flux must be ready, and have synced its repository if it has one.
	Flux bool `json:"flux"`
}

// Prove makes one attempt, of at most 35 seconds, to show that an addon works. MetalLB gets its pool
// here, so call it again when the pool changes. After a change, the workloads must have rolled out too.
func (i *Installer) Prove(ctx context.Context, addon Addon, changed bool) error {
	ctx, cancel := context.WithTimeout(ctx, proofTimeout)
	defer cancel()
	if changed || addon.ready.Live {
		if err := i.proveRollout(ctx, addon); err != nil {
			return err
		}
	}
	switch p := addon.proof; {
	case p.Flux:
		return proveFlux(ctx, i.client.Dynamic, addon)
	case p.Serves != nil:
		return i.proveServed(ctx, p.Serves)
	case p.DryRun != "":
		return i.checkEndpoints(ctx, submit(ctx, addon, p.DryRun, i.client.DryRunYAML))
	case p.Apply != "":
		return i.checkEndpoints(ctx, submit(ctx, addon, p.Apply, i.client.ApplyYAML))
	case p.StorageClass != "":
		return classify(i.proveClaim(ctx, addon.Namespace, p.StorageClass))
	case p.DialService != "":
		return i.proveService(ctx, addon.Namespace, p.DialService)
	}
	return nil
}

func (i *Installer) proveServed(ctx context.Context, resources []string) error {
	for _, resource := range resources {
		err := i.client.Typed.Discovery().RESTClient().Get().AbsPath("/apis", resource).Param("limit", "1").Do(ctx).Error()
		if apierrors.IsNotFound(err) {
			return transient(ReasonNotReady, "the API to serve %s", resource)
		} else if err != nil {
			return fmt.Errorf("list %s: %w", resource, err)
		}
	}
	return nil
}

func (i *Installer) proveService(ctx context.Context, namespace, name string) error {
	service, err := i.client.Typed.CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read Service %s/%s: %w", namespace, name, err)
	}
	address := kube.LoadBalancerAddress(service)
	if !address.IsValid() || len(service.Spec.Ports) == 0 {
		return fmt.Errorf("reach Service %s/%s: it has no address yet", namespace, name)
	}
	target := netip.AddrPortFrom(address, uint16(service.Spec.Ports[0].Port))
	connection, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", target.String())
	if err != nil {
		return fmt.Errorf("reach Service %s/%s: %w", namespace, name, err)
	}
	return connection.Close()
}
