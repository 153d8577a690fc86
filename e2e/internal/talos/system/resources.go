package system

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"
	"github.com/cosi-project/runtime/pkg/state/impl/namespaced"
	"github.com/cosi-project/runtime/pkg/state/registry"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/etcd"
	"github.com/siderolabs/talos/pkg/machinery/resources/hardware"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/siderolabs/talos/pkg/machinery/resources/time"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
)

// Resources is the node's COSI state. Its writers only say what should be there: the state is in
// memory, so a failed write is a defect of the stand-in, and is logged.
type Resources struct {
	State state.State
	mu    sync.Mutex
}

func definitions() []meta.ResourceWithRD {
	return []meta.ResourceWithRD{
		&block.Disk{}, &block.DiscoveredVolume{}, &block.MountStatus{}, &block.SystemDisk{}, &block.VolumeStatus{},
		&cluster.Member{}, &config.MachineConfig{}, &config.MachineType{}, &etcd.Member{}, &hardware.SystemInformation{},
		&k8s.APIServerConfig{}, &k8s.ControllerManagerConfig{}, &k8s.SchedulerConfig{}, &k8s.KubeletSpec{}, &k8s.Manifest{},
		&k8s.NodeIP{}, &k8s.Nodename{}, &k8s.NodeStatus{}, &k8s.StaticPod{}, &k8s.StaticPodStatus{},
		&network.AddressStatus{}, &network.HostnameStatus{}, &network.LinkStatus{}, &network.NodeAddress{},
		&network.ResolverStatus{}, &network.RouteStatus{}, &network.Status{}, &network.TimeServerStatus{},
		&runtime.Diagnostic{}, &runtime.ExtensionStatus{}, &runtime.MachineStatus{}, &runtime.MountStatus{},
		&runtime.PlatformMetadata{}, &runtime.Version{}, &time.Status{}, &v1alpha1.Service{},
	}
}

func newResources(ctx context.Context) (*Resources, error) {
	st := state.WrapCore(namespaced.NewState(inmem.Build))
	namespaces, types := registry.NewNamespaceRegistry(st), registry.NewResourceRegistry(st)
	err := errors.Join(namespaces.RegisterDefault(ctx), types.RegisterDefault(ctx))
	for _, name := range []resource.Namespace{
		cluster.NamespaceName, config.NamespaceName, etcd.NamespaceName, hardware.NamespaceName,
		k8s.NamespaceName, k8s.ControlPlaneNamespaceName, network.NamespaceName, runtime.NamespaceName,
	} {
		err = errors.Join(err, namespaces.Register(ctx, name, ""))
	}
	for _, definition := range definitions() {
		err = errors.Join(err, types.Register(ctx, definition))
	}
	if err != nil {
		return nil, fmt.Errorf("register resource types: %w", err)
	}
	return &Resources{State: st}, nil
}

// Put creates or updates resources. Watchers hear only of real changes.
func (r *Resources) Put(resources ...resource.Resource) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx := context.Background()
	for _, next := range resources {
		current, err := r.State.Get(ctx, next.Metadata())
		if state.IsNotFoundError(err) {
			err = r.State.Create(ctx, next)
		} else if err == nil {
			next.Metadata().SetVersion(current.Metadata().Version())
			if !resource.Equal(current, next) {
				err = r.State.Update(ctx, next)
			}
		}
		if err != nil {
			slog.Error("write resource", "resource", next.Metadata(), "error", err)
		}
	}
}

// Remove destroys a resource if it exists.
func (r *Resources) Remove(gone resource.Resource) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.State.Destroy(context.Background(), gone.Metadata()); err != nil && !state.IsNotFoundError(err) {
		slog.Error("remove resource", "resource", gone.Metadata(), "error", err)
	}
}

// Replace makes wanted the only resources of their type.
func Replace[T meta.ResourceWithRD](r *Resources, wanted []T) {
	for _, next := range wanted {
		r.Put(next)
	}
	var zero T
	definition := zero.ResourceDefinition()
	all, err := r.State.List(context.Background(), resource.NewMetadata(definition.DefaultNamespace, definition.Type, "", resource.VersionUndefined))
	if err != nil {
		slog.Error("list resources", "type", definition.Type, "error", err)
	}
	for _, current := range all.Items {
		if !slices.ContainsFunc(wanted, func(next T) bool { return next.Metadata().ID() == current.Metadata().ID() }) {
			r.Remove(current)
		}
	}
}
