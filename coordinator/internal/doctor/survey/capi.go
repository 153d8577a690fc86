package survey

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/api"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// CAPI is a management cluster's Cluster API objects, in the fields that v1beta1 and v1beta2 share.
type CAPI struct {
	Clusters       []Cluster
	ClusterClasses []Bare
	Machines       []Machine
	// InfraMachines are the KubevirtMachines.
	InfraMachines []InfraMachine
	// Inventory is clusterctl's record of the providers, and Operated the providers that the operator runs.
	Inventory []InventoryRecord
	Operated  []OperatedProvider
}

// Cluster is a Cluster.
type Cluster struct {
	Object `json:"metadata"`
	Spec   struct{ Paused bool }
	Status struct {
		Phase      string
		Conditions Conditions
	}
}

// Machine is a Machine.
type Machine struct {
	Object `json:"metadata"`
	Spec   struct {
		ClusterName       string
		InfrastructureRef struct{ Kind, Name string }
	}
	Status struct {
		Phase       string
		LastUpdated time.Time
		NodeRef     struct{ Name string }
		Conditions  Conditions
	}
}

// ClusterKey is the namespace/name of its Cluster.
func (m Machine) ClusterKey() string { return m.Namespace + "/" + m.Spec.ClusterName }

// InfraMachine is a provider's side of a Machine.
type InfraMachine struct {
	Object `json:"metadata"`
	Status struct{ Conditions Conditions }
}

// InventoryRecord is a clusterctl Provider.
type InventoryRecord struct {
	Object                      `json:"metadata"`
	ProviderName, Type, Version string
}

// OperatedProvider is a provider object of the Cluster API Operator.
type OperatedProvider struct {
	Object `json:"metadata"`
	Kind   string
	Status struct {
		InstalledVersion string
		Conditions       Conditions
	}
}

// Label is clusterctl's name for the provider, such as infrastructure-kubevirt.
func (p OperatedProvider) Label() string {
	prefixes := map[string]string{
		"BootstrapProvider": "bootstrap-", "ControlPlaneProvider": "control-plane-", "InfrastructureProvider": "infrastructure-",
		"IPAMProvider": "ipam-", "AddonProvider": "addon-",
	}
	return prefixes[p.Kind] + p.Name
}

func readCAPI(ctx context.Context, session *api.Session) CAPI {
	var (
		c     CAPI
		reads sync.WaitGroup
	)
	reads.Go(func() { c.Clusters = own[Cluster](ctx, session, "clusters.cluster.x-k8s.io") })
	reads.Go(func() { c.Machines = own[Machine](ctx, session, "machines.cluster.x-k8s.io") })
	reads.Go(func() { c.ClusterClasses = own[Bare](ctx, session, "clusterclasses.cluster.x-k8s.io") })
	reads.Go(func() {
		c.InfraMachines = own[InfraMachine](ctx, session, "kubevirtmachines.infrastructure.cluster.x-k8s.io")
	})
	reads.Go(func() { c.Inventory = all[InventoryRecord](ctx, session, "providers.clusterctl.cluster.x-k8s.io") })
	for _, kind := range []string{"core", "bootstrap", "controlplane", "infrastructure", "ipam", "addon"} {
		c.Operated = append(c.Operated, all[OperatedProvider](ctx, session, kind+"providers.operator.cluster.x-k8s.io")...)
	}
	reads.Wait()
	return c
}

// readTarget returns all that is compared or nothing, since the comparison rests on what is absent.
func readTarget(ctx context.Context, source *api.Session, target *api.Client) *CAPI {
	session, err := target.Open(ctx)
	if err != nil {
		source.Miss(MoveTarget, "reach the move's target: "+err.Error())
		return nil
	}
	c := CAPI{
		Clusters:      all[Cluster](ctx, session, "clusters.cluster.x-k8s.io"),
		Machines:      all[Machine](ctx, session, "machines.cluster.x-k8s.io"),
		InfraMachines: all[InfraMachine](ctx, session, "kubevirtmachines.infrastructure.cluster.x-k8s.io"),
		Inventory:     all[InventoryRecord](ctx, session, "providers.clusterctl.cluster.x-k8s.io"),
	}
	gaps := session.Gaps()
	for _, reason := range gaps {
		source.Miss(MoveTarget, "on the move's target, "+reason)
	}
	if len(gaps) > 0 {
		return nil
	}
	return &c
}

// FluxObject is anything that Flux reconciles.
type FluxObject struct {
	Object `json:"metadata"`
	Kind   string
	Spec   struct {
		Suspend   bool
		Type      string
		SourceRef struct {
			Kind string
			Reference
		}
		DependsOn []Reference
	}
	Status struct{ Conditions Conditions }
}

// FluxResources lists what is read of Flux.
func FluxResources() []string {
	return strings.Fields(`fluxinstances.fluxcd.controlplane.io kustomizations.kustomize.toolkit.fluxcd.io
		helmreleases.helm.toolkit.fluxcd.io gitrepositories.source.toolkit.fluxcd.io
		ocirepositories.source.toolkit.fluxcd.io helmrepositories.source.toolkit.fluxcd.io`)
}

func readFlux(ctx context.Context, session *api.Session) []FluxObject {
	var objects []FluxObject
	for _, resource := range FluxResources() {
		objects = append(objects, inspect.List[FluxObject](ctx, session, inspect.Query{Resource: resource, Narrowable: true})...)
	}
	return objects
}
