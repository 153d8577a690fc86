// Package harvester stands in for Harvester 1.8: its controllers, its webhooks and Rancher's proxy, around
// a real kube-apiserver. It follows upstream's behaviour, the awkward parts included.
package harvester

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/machine"
)

// The namespace and image that the guide's cluster files name.
const (
	guideNamespace = "default"
	guideImage     = "image-5rs6d"
)

// Hypervisor runs VMs.
type Hypervisor interface {
	// Run runs a VM, through its reboots, until the guest powers off or ctx ends, which cuts the power.
	Run(ctx context.Context, vm Domain) error
}

// Domain is a VM to run. The hypervisor fills in the machine's Link and Lab.
type Domain struct {
	Namespace string
	Machine   machine.Machine
	// OnVLAN says whether its first interface is on the site's VLAN.
	OnVLAN bool
	// BootDelay is the firmware's share of each boot. The guest adds its own.
	BootDelay time.Duration
	// PowerButton is closed to ask the guest to shut down.
	PowerButton <-chan struct{}
}

// Config is what Harvester is started with.
type Config struct {
	// Dir is for etcd, certificates and disks, and LogDir for the API server's output.
	Dir, LogDir string
	// Listener is where users reach Harvester, and Kubeconfig the file that tells them so.
	Listener   net.Listener
	Kubeconfig string
	// APIServer is the path of kube-apiserver.
	APIServer string
	// CRDDir holds upstream's CRDs in its directory harvester. When it is empty, minimal ones are used.
	CRDDir string
	// PublicRoots are trusted when images are downloaded.
	PublicRoots []byte
	// Realistic turns on the assumed delays, which Seed picks.
	Realistic  bool
	Seed       uint64
	Hypervisor Hypervisor
	// ServeDHCP, if set, is called when what the managed DHCP addon serves changes.
	ServeDHCP func(DHCPAgent) error
	Log       *events.Log
}

// Harvester is a running stand-in.
type Harvester struct {
	api        *client
	proxy      *proxy
	controller *controller
	running    sync.WaitGroup

	// applied is the last set of faults that took effect.
	applied faults.Set
}

// Start returns once Harvester answers. It runs until ctx ends, which the caller must bring about after an
// error too.
func Start(ctx context.Context, config Config) (*Harvester, error) {
	h := &Harvester{}
	server, err := startAPIServer(ctx, config, &h.running)
	if err != nil {
		return nil, err
	}
	h.api = server.admin
	if err := installCRDs(ctx, h.api, config.CRDDir); err != nil {
		return nil, err
	}
	if err := errors.Join(seed(ctx, h.api), grantRights(ctx, h.api, nil)); err != nil {
		return nil, err
	}
	h.controller = newController(h.api, config)
	if err := h.controller.settle(ctx, nil); err != nil {
		return nil, err
	}
	if err := startWebhooks(ctx, h.api, server.ca, config.CRDDir == ""); err != nil {
		return nil, err
	}
	h.running.Go(func() { h.controller.run(ctx) })
	if h.proxy, err = startProxy(ctx, config, server, h.controller); err != nil {
		return nil, err
	}
	return h, nil
}

// Wait returns once everything has stopped, after the end of Start's context.
func (h *Harvester) Wait() { h.running.Wait() }

// Apply puts Harvester in the condition that set describes, and returns once it is. Calls must not overlap.
func (h *Harvester) Apply(ctx context.Context, set faults.Set) error {
	if err := checkTargets(set); err != nil {
		return err
	}
	before := h.applied
	h.applied = set
	if err := h.changeObjects(ctx, before, set); err != nil {
		return fmt.Errorf("change Harvester's objects: %w", err)
	}
	return errors.Join(h.controller.settle(ctx, set), h.proxy.apply(set))
}
