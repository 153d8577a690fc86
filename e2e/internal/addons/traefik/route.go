package traefik

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
)

type ingress struct {
	kube.Object
	Spec struct {
		IngressClassName string
		DefaultBackend   backend
		TLS              []struct{ SecretName string }
		Rules            []struct {
			Host string
			HTTP struct {
				Paths []struct {
					Path, PathType string
					Backend        backend
				}
			}
		}
	}
	Status addressStatus
}

type backend struct {
	Service struct {
		Name string
		Port struct {
			Name   string
			Number int
		}
	}
}

type addressStatus struct {
	LoadBalancer struct {
		Ingress []struct {
			IP string `json:"ip"`
		} `json:"ingress"`
	} `json:"loadBalancer"`
}

type class struct {
	kube.Object
	Spec struct{ Controller string }
}

type port struct {
	Name string
	Port int
}

type service struct {
	kube.Object
	Spec   struct{ Ports []port }
	Status addressStatus
}

type endpointSlice struct {
	kube.Object
	Ports     []port
	Endpoints []struct {
		Addresses  []string
		Conditions struct{ Ready bool }
	}
}

// route returns the ready servers of the longest rule that matches. A rule whose Service or port is missing does not count.
func route(ingresses []ingress, services []service, endpoints []endpointSlice, host, path string) (servers []string, found bool) {
	longest := -1
	consider := func(namespace string, b backend, length int) {
		if name, ok := portName(services, namespace, b); ok && length > longest {
			longest, servers = length, ready(endpoints, namespace, b.Service.Name, name)
		}
	}
	for _, i := range ingresses {
		consider(i.Namespace, i.Spec.DefaultBackend, 0)
		for _, rule := range i.Spec.Rules {
			_, domain, _ := strings.Cut(host, ".")
			if rule.Host != "" && !strings.EqualFold(rule.Host, host) && rule.Host != "*."+domain {
				continue
			}
			for _, p := range rule.HTTP.Paths {
				if path == p.Path || p.PathType != "Exact" && strings.HasPrefix(path, p.Path) {
					consider(i.Namespace, p.Backend, 1+len(rule.Host)+len(p.Path))
				}
			}
		}
	}
	return servers, longest >= 0
}

func portName(services []service, namespace string, b backend) (string, bool) {
	want := b.Service.Port
	for _, s := range services {
		for _, p := range s.Spec.Ports {
			if s.Namespace == namespace && s.Name == b.Service.Name && (p.Port == want.Number || want.Name != "" && p.Name == want.Name) {
				return p.Name, true
			}
		}
	}
	return "", false
}

func ready(all []endpointSlice, namespace, serviceName, portName string) (servers []string) {
	for _, slice := range all {
		i := slices.IndexFunc(slice.Ports, func(p port) bool { return p.Name == portName })
		if i < 0 || slice.Namespace != namespace || slice.Labels["kubernetes.io/service-name"] != serviceName {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if endpoint.Conditions.Ready {
				servers = append(servers, net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(slice.Ports[i].Port)))
			}
		}
	}
	return servers
}
