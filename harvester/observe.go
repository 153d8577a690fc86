package harvester

import (
	"cmp"
	"context"
	"reflect"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// Observe watches Harvester until ctx ends, and publishes a new State after each change. Calls of
// publish never overlap, and changes that arrive during one are merged into the next.
func (c *Client) Observe(ctx context.Context, publish func(State)) {
	pending := make(chan struct{}, 1)
	var wg sync.WaitGroup
	defer wg.Wait()
	changed := func() {
		select {
		case pending <- struct{}{}:
		default:
		}
	}
	mirrors := c.startMirrors(ctx, &wg, changed)
	mirrors.images = c.watchImage(ctx, &wg, changed)
	var last State
	for {
		select {
		case <-ctx.Done():
			return
		case <-mirrors.images.replaced:
			mirrors.images.stop()
			mirrors.images = c.watchImage(ctx, &wg, changed)
		case <-pending:
		}
		state := mirrors.state(c.target)
		if reflect.DeepEqual(state, last) {
			continue
		}
		last = state
		state.ObservedAt = time.Now()
		publish(state)
	}
}

type mirrors struct {
	vms       *mirror[kubevirtv1.VirtualMachine]
	instances *mirror[kubevirtv1.VirtualMachineInstance]
	claims    *mirror[corev1.PersistentVolumeClaim]
	leases    *mirror[coordinationv1.Lease]
	images    imageWatch
	networks  *mirror[networkObject]
	events    *mirror[corev1.Event]
}

// imageWatch mirrors the images beside the one in use.
type imageWatch struct {
	*mirror[imageObject]
	source   ImageSource
	replaced <-chan struct{}
	stop     context.CancelFunc
}

func (c *Client) watchImage(ctx context.Context, wg *sync.WaitGroup, changed func()) imageWatch {
	var w imageWatch
	w.source, w.replaced = c.imageInUse()
	ctx, w.stop = context.WithCancel(ctx)
	w.mirror = startMirror[imageObject](ctx, wg, c, c.target.beside(kindImage, w.source.Reference), changed)
	return w
}

func (c *Client) startMirrors(ctx context.Context, wg *sync.WaitGroup, changed func()) mirrors {
	t := c.target
	warnings := query{kind: kindEvent, namespace: t.Namespace, fields: "type=" + corev1.EventTypeWarning}
	return mirrors{
		vms:       startMirror[kubevirtv1.VirtualMachine](ctx, wg, c, t.inNamespace(kindVM), changed),
		instances: startMirror[kubevirtv1.VirtualMachineInstance](ctx, wg, c, t.inNamespace(kindVMI), changed),
		claims:    startMirror[corev1.PersistentVolumeClaim](ctx, wg, c, t.inNamespace(kindClaim), changed),
		leases:    startMirror[coordinationv1.Lease](ctx, wg, c, t.leaseQuery(), changed),
		networks:  startMirror[networkObject](ctx, wg, c, t.beside(kindNetwork, t.Network), changed),
		events:    startMirror[corev1.Event](ctx, wg, c, warnings, changed),
	}
}

func (m mirrors) state(t Target) State {
	vms, vmHealth := m.vms.read()
	instances, instanceHealth := m.instances.read()
	claims, claimHealth := m.claims.read()
	leases, leaseHealth := m.leases.read()
	images, imageHealth := m.images.read()
	networks, networkHealth := m.networks.read()
	// Events only add detail, so the right to read them is optional.
	events, _ := m.events.read()

	state := State{
		Synced: vmHealth.live && instanceHealth.live && claimHealth.live && leaseHealth.live,
		Failure: cmp.Or(vmHealth.failure, instanceHealth.failure, claimHealth.failure, leaseHealth.failure,
			imageHealth.failure, networkHealth.failure),
		VMs:    t.describeVMs(vms, instances, claims, events),
		Claims: t.describeClaims(claims, vms),
	}
	if len(leases) > 0 {
		state.Lease = describeLease(&leases[0])
	}
	if imageHealth.listed {
		state.Image = t.describeImage(m.images.source, images)
	}
	if networkHealth.listed {
		state.Network = t.describeNetwork(networks)
	}
	return state
}
