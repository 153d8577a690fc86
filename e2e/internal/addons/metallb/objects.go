// Package metallb stands in for MetalLB's controller and speaker, for IPv4 in layer 2 mode.
package metallb

import (
	"net/netip"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
)

const apiVersion = "metallb.io/v1beta1"

type service struct {
	kube.Object
	Spec struct {
		Type                  string `json:"type"`
		LoadBalancerIP        string `json:"loadBalancerIP"`
		LoadBalancerClass     string `json:"loadBalancerClass"`
		ExternalTrafficPolicy string `json:"externalTrafficPolicy"`
	} `json:"spec"`
	Status struct {
		LoadBalancer struct {
			Ingress []ingress `json:"ingress"`
		} `json:"loadBalancer"`
	} `json:"status"`
}

type ingress struct {
	IP netip.Addr `json:"ip"`
}

func (s service) balanced() bool {
	return s.Spec.Type == "LoadBalancer" && s.Spec.LoadBalancerClass == ""
}

// address is invalid while the service has none.
func (s service) address() netip.Addr {
	if all := s.Status.LoadBalancer.Ingress; len(all) > 0 {
		return all[0].IP
	}
	return netip.Addr{}
}

// annotation reads one of MetalLB's annotations, under its current or its former prefix.
func (s service) annotation(name string) string {
	if value, ok := s.Annotations["metallb.io/"+name]; ok {
		return value
	}
	return s.Annotations["metallb.universe.tf/"+name]
}

type advertisement struct {
	kube.Object
	Spec struct {
		Pools         []string        `json:"ipAddressPools"`
		PoolSelectors []kube.Selector `json:"ipAddressPoolSelectors"`
		NodeSelectors []kube.Selector `json:"nodeSelectors"`
		Interfaces    []string        `json:"interfaces"`
	} `json:"spec"`
}

type endpointSlice struct {
	kube.Object
	Endpoints []endpoint `json:"endpoints"`
}

type endpoint struct {
	NodeName   string `json:"nodeName"`
	Conditions struct {
		Ready, Serving bool
	} `json:"conditions"`
}
