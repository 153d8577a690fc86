package steps

import (
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// Graph is the steps that a spec needs. Each comes after those that it depends on.
type Graph struct {
	Steps  []Step
	Addons []addons.Addon
}

// NewGraph lays out the work for a record's spec. What the spec turns off has no step.
func NewGraph(r record.Record) (Graph, error) {
	s := r.Spec
	planned, err := addons.Plan(s)
	if err != nil {
		return Graph{}, err
	}
	g := Graph{Addons: planned}
	nodes := s.Nodes()

	g.add(preflightStep(planned))
	g.addEach(nodes, vmStep)
	g.addEach(nodes, configStep)
	g.add(etcdStep(nodes[0]))
	if kubeVIP, ok := g.Addon(addons.KubeVIP); ok {
		g.add(vipStep(kubeVIP))
	}
	if s.Agent.Mode == spec.DaemonSet {
		g.add(agentsStep())
	}
	g.addEach(nodes, joinStep)
	g.addEach(s.StorageNodes(), storageStep)
	for _, addon := range planned {
		if addon.Name != addons.KubeVIP {
			g.add(addonStep(addon))
		}
	}
	g.add(pivotStep(g.names()))
	g.add(mirrorsStep())
	// One at a time, so that a volume's last two replicas cannot leave together.
	for _, name := range r.Leaving() {
		g.add(removeStep(name, g.Steps[len(g.Steps)-1].Name()))
	}
	return g, nil
}

// Kinds lists every kind of step that any graph can have.
func Kinds() []Kind {
	return []Kind{
		Preflight, VM, Config, Etcd, VIP, Agents, Join, Storage,
		addons.Cilium, addons.CertManager, addons.Longhorn, addons.MetalLB, addons.Traefik,
		Pivot, Mirrors, Remove,
	}
}

// Addon returns the planned addon of that name.
func (g Graph) Addon(name string) (addons.Addon, bool) {
	i := slices.IndexFunc(g.Addons, func(a addons.Addon) bool { return a.Name == name })
	if i < 0 {
		return addons.Addon{}, false
	}
	return g.Addons[i], true
}

func (g *Graph) add(step Step) {
	names := g.names()
	step.After = slices.DeleteFunc(step.After, func(name string) bool { return !slices.Contains(names, name) })
	g.Steps = append(g.Steps, step)
}

// addEach adds a step for each node. They do not depend on each other.
func (g *Graph) addEach(nodes []spec.Node, step func(spec.Node) Step) {
	present := map[string]bool{}
	for _, name := range g.names() {
		present[name] = true
	}
	for _, node := range nodes {
		next := step(node)
		next.After = slices.DeleteFunc(next.After, func(name string) bool { return !present[name] })
		g.Steps = append(g.Steps, next)
	}
}

func (g Graph) names() []string {
	names := make([]string, len(g.Steps))
	for i, step := range g.Steps {
		names[i] = step.Name()
	}
	return names
}
