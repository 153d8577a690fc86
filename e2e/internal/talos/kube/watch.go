package kube

import (
	"context"
	"errors"
	"net/netip"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

type watcher func(context.Context, metav1.ListOptions) (watch.Interface, error)

// watchOne calls seen with each state of one object until ctx ends, and starts over when seen fails.
// An informer's back-off would grow to half a minute while the API is not yet there.
func (k *Kubernetes) watchOne(ctx context.Context, controller, server, name string,
	open func(*kubernetes.Clientset) watcher, seen func(*kubernetes.Clientset, watch.Event) error,
) {
	var client *kubernetes.Clientset
	if !k.sys.Retry(ctx, controller, k.sys.Timing.Retry, func() (err error) {
		client, err = nodeClient(k.sys.Config.Get(), server)
		return err
	}) {
		return
	}
	k.sys.Retry(ctx, controller, k.sys.Timing.Retry, func() error {
		changes, err := open(client)(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
		if err != nil {
			return errors.New("the API cannot be watched yet")
		}
		defer changes.Stop()
		for change := range changes.ResultChan() {
			if change.Type == watch.Error {
				return apierrors.FromObject(change.Object)
			}
			if err := seen(client, change); err != nil {
				return err
			}
		}
		return errors.New("the watch ended")
	})
}

// watchAPIServers is how a node learns of the control planes. A control plane asks at the cluster
// endpoint, since it needs the answer before it has an API server of its own.
func (k *Kubernetes) watchAPIServers(ctx context.Context) {
	system.Follow(ctx, k.sys, func() (string, bool) {
		if k.sys.IsControlPlane() {
			return k.sys.Config.Get().Cluster().Endpoint().String(), true
		}
		return kubeletServer(k.sys.Config.Get()), true
	}, func(ctx context.Context, server string) {
		open := func(client *kubernetes.Clientset) watcher {
			return client.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Watch
		}
		k.watchOne(ctx, "k8s.EndpointController", server, "kubernetes", open, func(_ *kubernetes.Clientset, change watch.Event) error {
			var addresses []netip.Addr
			for _, endpoint := range change.Object.(*discoveryv1.EndpointSlice).Endpoints {
				if address, err := netip.ParseAddr(endpoint.Addresses[0]); err == nil {
					addresses = append(addresses, address)
				}
			}
			k.sys.APIServers.Set(addresses)
			return nil
		})
	})
}
