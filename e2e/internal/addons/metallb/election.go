package metallb

import (
	"crypto/sha256"
	"slices"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
)

const excludeLabel = "node.kubernetes.io/exclude-from-external-load-balancers"

// view is what a speaker knows. Speakers with the same view agree on who announces an address.
type view struct {
	// nodes has only those whose speaker is alive.
	nodes          []kube.Node
	pools          []pool
	advertisements []advertisement
	slices         []endpointSlice
	ignoreExclude  bool
}

// announcer returns the node that answers for a service, if any does.
func (v view) announcer(s service) (winner kube.Node, found bool) {
	serving, best := v.serving(s), ""
	if !s.balanced() || len(serving) == 0 {
		return winner, false
	}
	for _, node := range v.nodes {
		_, excluded := node.Labels[excludeLabel]
		switch {
		case excluded && !v.ignoreExclude, node.Status.Conditions.True("NetworkUnavailable"), len(v.advertised(s, node)) == 0:
		case s.Spec.ExternalTrafficPolicy == "Local" && !slices.Contains(serving, node.Name):
		default:
			if rank := sha256.Sum256([]byte(node.Name + "#" + s.address().String())); !found || string(rank[:]) < best {
				winner, found, best = node, true, string(rank[:])
			}
		}
	}
	return winner, found
}

// serving returns the node of each endpoint that can take traffic.
func (v view) serving(s service) []string {
	var nodes []string
	for _, slice := range v.slices {
		if slice.Namespace != s.Namespace || slice.Labels["kubernetes.io/service-name"] != s.Name {
			continue
		}
		for _, e := range slice.Endpoints {
			if e.Conditions.Ready || e.Conditions.Serving {
				nodes = append(nodes, e.NodeName)
			}
		}
	}
	return nodes
}

// advertised returns the advertisements that cover both the service's pool and the node.
func (v view) advertised(s service, node kube.Node) []advertisement {
	p, ok := poolOf(v.pools, s.address())
	if !ok {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(v.advertisements), func(a advertisement) bool {
		everyPool := len(a.Spec.Pools)+len(a.Spec.PoolSelectors) == 0
		coversPool := everyPool || slices.Contains(a.Spec.Pools, p.Name) || anyMatches(a.Spec.PoolSelectors, p.Labels)
		coversNode := len(a.Spec.NodeSelectors) == 0 || anyMatches(a.Spec.NodeSelectors, node.Labels)
		return !coversPool || !coversNode
	})
}

// allowsLink reports whether an advertisement lets the node answer on that link.
func (v view) allowsLink(s service, node kube.Node, link string) bool {
	return slices.ContainsFunc(v.advertised(s, node), func(a advertisement) bool {
		return len(a.Spec.Interfaces) == 0 || slices.Contains(a.Spec.Interfaces, link)
	})
}

func anyMatches(selectors []kube.Selector, labels map[string]string) bool {
	return slices.ContainsFunc(selectors, func(s kube.Selector) bool { return s.Matches(labels) })
}
