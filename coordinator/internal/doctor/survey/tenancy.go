package survey

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/api"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

const (
	butlerGroup  = "butler.butlerlabs.dev"
	stewardGroup = "steward.butlerlabs.dev"
	kamajiGroup  = "kamaji.clastix.io"
)

// Tenancy is a management cluster's tenants: Butler's, and the control planes of Steward or Kamaji.
type Tenancy struct {
	Tenants         []Tenant
	TenantAddons    []TenantAddon
	Definitions     []AddonDefinition
	ProviderConfigs []ProviderConfig
	NetworkPools    []NetworkPool
	Requests        []MachineRequest
	ControlPlanes   []ControlPlane
	DataStores      []DataStore
	Services        []Service
	AddressPools    []AddressPool
	Certificates    []Certificate
}

// Reference names another object. An empty namespace is the referrer's.
type Reference struct{ Namespace, Name string }

// From is the namespace/name that the reference means in an object.
func (r Reference) From(o Object) string { return cmp.Or(r.Namespace, o.Namespace) + "/" + r.Name }

// Tenant is a TenantCluster.
type Tenant struct {
	Object `json:"metadata"`
	Spec   struct {
		ProviderConfigRef Reference
		Networking        struct {
			LoadBalancerPool struct{ Start string }
		}
	}
	Status struct {
		Phase, TenantNamespace               string
		LastTransitionTime                   time.Time
		KubeconfigSecretRef, LBAllocationRef Reference
		WorkerNodesReady, WorkerNodesDesired int
		Conditions                           Conditions
	}
	Kubeconfig Presence `json:"-"`
}

// KubeconfigName is the name of its kubeconfig's Secret, which is in the tenant namespace.
func (t Tenant) KubeconfigName() string {
	return cmp.Or(t.Status.KubeconfigSecretRef.Name, t.Name+"-admin-kubeconfig")
}

// TenantAddon is a chart to be installed in a tenant.
type TenantAddon struct {
	Object `json:"metadata"`
	Spec   struct {
		Addon, Version string
		ClusterRef     Reference
	}
	Status struct {
		Phase, Message string
		Conditions     Conditions
	}
}

// AddonDefinition says where an addon's chart is.
type AddonDefinition struct {
	Object `json:"metadata"`
	Spec   struct {
		Chart struct{ Repository, Name string }
	}
}

// ProviderConfig says where Butler makes VMs.
type ProviderConfig struct {
	Object `json:"metadata"`
	Spec   struct {
		Provider       string
		CredentialsRef Reference
		Harvester      struct{ ImageName, NetworkName string }
	}
}

// NetworkPool is a range from which Butler gives tenants their addresses.
type NetworkPool struct {
	Object `json:"metadata"`
	Status struct{ TotalIPs, AvailableIPs int }
}

// MachineRequest is Butler's request for one VM.
type MachineRequest struct {
	Object `json:"metadata"`
	Spec   struct {
		MachineName, Image string
		ProviderRef        Reference
	}
	Status struct {
		Phase, FailureReason, FailureMessage string
		LastUpdated                          time.Time
		Conditions                           Conditions
	}
}

// ControlPlane is a TenantControlPlane.
type ControlPlane struct {
	Object `json:"metadata"`
	Spec   struct{ DataStore string }
	Status struct {
		Storage             struct{ DataStoreName string }
		KubernetesResources struct {
			Version struct{ Status string }
		}
	}
}

// State is Provisioning, Ready, NotReady, Sleeping, and so on.
func (c ControlPlane) State() string {
	return cmp.Or(c.Status.KubernetesResources.Version.Status, "Provisioning")
}

// DataStore is where tenants' control planes keep their data.
type DataStore struct {
	Object `json:"metadata"`
	Spec   struct {
		Driver    string
		Endpoints []string
	}
	Status struct{ Conditions Conditions }
}

// Service is a Service.
type Service struct {
	Object `json:"metadata"`
	Spec   struct {
		Type     string
		Selector map[string]string
	}
	Status struct {
		LoadBalancer struct{ Ingress []struct{} }
	}
}

// AddressPool is a MetalLB IPAddressPool.
type AddressPool struct {
	Object `json:"metadata"`
	Status struct{ AssignedIPv4, AvailableIPv4 int64 }
}

// Certificate is a cert-manager Certificate.
type Certificate struct {
	Object `json:"metadata"`
	Status struct{ Conditions Conditions }
}

// own lists a resource that a team member may see in the team's namespace alone.
func own[T any](ctx context.Context, session *api.Session, resource string) []T {
	return inspect.List[T](ctx, session, inspect.Query{Resource: resource, Narrowable: true})
}

func readTenancy(ctx context.Context, session *api.Session) Tenancy {
	var (
		t     Tenancy
		reads sync.WaitGroup
	)
	reads.Go(func() {
		t.Tenants = own[Tenant](ctx, session, "tenantclusters."+butlerGroup)
		each(t.Tenants, func(tenant *Tenant) {
			tenant.Kubeconfig = Absent
			if namespace := tenant.Status.TenantNamespace; namespace != "" {
				_, tenant.Kubeconfig = readSecret(ctx, session, namespace, tenant.KubeconfigName())
			}
		})
	})
	reads.Go(func() { t.TenantAddons = own[TenantAddon](ctx, session, "tenantaddons."+butlerGroup) })
	reads.Go(func() { t.Requests = own[MachineRequest](ctx, session, "machinerequests."+butlerGroup) })
	reads.Go(func() { t.Definitions = all[AddonDefinition](ctx, session, "addondefinitions."+butlerGroup) })
	reads.Go(func() { t.ProviderConfigs = all[ProviderConfig](ctx, session, "providerconfigs."+butlerGroup) })
	reads.Go(func() { t.NetworkPools = all[NetworkPool](ctx, session, "networkpools."+butlerGroup) })
	reads.Go(func() { t.Services = all[Service](ctx, session, "services") })
	reads.Go(func() { t.AddressPools = all[AddressPool](ctx, session, "ipaddresspools.metallb.io") })
	reads.Go(func() { t.Certificates = all[Certificate](ctx, session, "certificates.cert-manager.io") })
	for _, group := range []string{stewardGroup, kamajiGroup} {
		t.ControlPlanes = append(t.ControlPlanes, all[ControlPlane](ctx, session, "tenantcontrolplanes."+group)...)
		t.DataStores = append(t.DataStores, all[DataStore](ctx, session, "datastores."+group)...)
	}
	reads.Wait()
	return t
}
