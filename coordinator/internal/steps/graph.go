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

	present map[string]bool
}

// NewGraph lays out the work for a record's spec. What the spec turns off has no step.
func NewGraph(r record.Record) (Graph, error) {
	planned, err := addons.Plan(r.AddonSpec())
	if err != nil {
		return Graph{}, err
	}
	return Graph{Addons: planned}.For(r), nil
}

// For lays the steps out again, for a record of the same spec whose nodes have changed.
func (g Graph) For(r record.Record) Graph {
	s, planned := r.Spec, g.Addons
	g = Graph{Addons: planned, present: map[string]bool{}}
	nodes := s.Nodes()

	g.add(preflightStep(planned))
	for _, node := range nodes {
		if r.Nodes[node.Name].Replacing != "" {
			g.add(replaceStep(node))
		}
	}
	g.addEach(nodes, vmStep)
	g.addEach(nodes, configStep)
	g.add(etcdStep(nodes[0]))
	if s.Network.VIP.IsValid() {
		g.add(vipStepFor(g))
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
	g.addChanges(r, nodes)
	g.add(pivotStep(g.names()))
	g.add(mirrorsStep())
	return g
}

// addChanges adds the steps that disturb running nodes. They form one chain, so that no two nodes are
// away at once, and it starts only when every new node has joined.
func (g *Graph) addChanges(r record.Record, nodes []spec.Node) {
	after := []string{Preflight.Name()}
	for _, node := range nodes {
		after = append(after, Replace.Of(node.Name), Join.Of(node.Name), Storage.Of(node.Name))
	}
	chain := func(step Step) {
		// A finished link must not let the rest pass an earlier one that was reopened.
		if step.After = slices.Clone(after); !r.Done(step.Name()) {
			after = []string{step.Name()}
		}
		g.add(step)
	}
	for _, name := range r.Leaving() {
		chain(removeStep(name))
	}
	// Talos comes before Kubernetes, and every API server before any kubelet: neither may be the newer.
	for _, roll := range []func(spec.Node) Step{upgradeStep, resizeStep, apiServerStep, reconfigureStep} {
		for _, step := range turns(r, nodes, roll) {
			chain(step)
		}
	}
	if due(r, Manifests.Name()) {
		chain(manifestsStep())
	}
}

// turns orders the steps of one roll. Those that have begun come first: when a change is taken back, the
// node that it broke must be mended before any other can be spared.
func turns(r record.Record, nodes []spec.Node, roll func(spec.Node) Step) []Step {
	var begun, rest []Step
	for _, node := range nodes {
		switch step := roll(node); {
		case !due(r, step.Name()):
		case r.Steps[step.Name()].StartedAt.IsZero():
			rest = append(rest, step)
		default:
			begun = append(begun, step)
		}
	}
	return append(begun, rest...)
}

func due(r record.Record, step string) bool {
	_, entered := r.Steps[step]
	return entered
}

// Kinds lists every kind of step that any graph can have.
func Kinds() []Kind {
	kinds := []Kind{Preflight, VM, Config, Etcd, VIP, Agents, Join, Storage}
	for _, name := range addons.Names() {
		if name != addons.KubeVIP {
			kinds = append(kinds, Kind(name))
		}
	}
	return append(kinds, Addon, Pivot, Mirrors, Remove, Replace, Upgrade, Resize, APIServer, Reconfigure, Manifests)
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
	step.After = slices.DeleteFunc(step.After, func(name string) bool { return !g.present[name] })
	g.Steps, g.present[step.Name()] = append(g.Steps, step), true
}

func (g *Graph) addEach(nodes []spec.Node, step func(spec.Node) Step) {
	for _, node := range nodes {
		g.add(step(node))
	}
}

func (g Graph) names() []string {
	names := make([]string, len(g.Steps))
	for i, step := range g.Steps {
		names[i] = step.Name()
	}
	return names
}
