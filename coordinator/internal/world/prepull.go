package world

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// renderedPods spares each node after the first a rendering of every chart. Its zero value is empty.
type renderedPods struct {
	mu      sync.Mutex
	byAddon map[string][]addons.Pod
}

// awaited lists the addons whose images the node will need, in the order of that need. One that is installed is
// kubelet's to pull, but only once the node has registered: a worker gets there long after Cilium is installed.
func awaited(s *situation.Situation, graph steps.Graph, node situation.Node) []addons.Addon {
	return slices.DeleteFunc(slices.Clone(graph.Addons), func(addon addons.Addon) bool {
		return node.Registered && (s.Record.Done(steps.AddonStep(addon.Name)) || addon.Installed(s.Kubernetes))
	})
}

// depths counts, for each addon, those that must be installed one after another before it.
func depths(planned []addons.Addon) map[string]int {
	depth := map[string]int{}
	for _, addon := range planned {
		for _, dependency := range addon.DependsOn {
			depth[addon.Name] = max(depth[addon.Name], depth[dependency]+1)
		}
	}
	return depth
}

// pullImages puts the images of addons that start together in one wave.
func (w *World) pullImages(ctx context.Context, s *situation.Situation, graph steps.Graph, node situation.Node) error {
	var failures []error
	all, depth := s.Spec.Nodes(), depths(graph.Addons)
	waves := make([][]string, len(graph.Addons)+1)
	for _, addon := range awaited(s, graph, node) {
		pods, err := w.podsOf(ctx, s, addon)
		failures = append(failures, err)
		wave := &waves[depth[addon.Name]]
		for _, pod := range pods {
			*wave = append(*wave, pod.ImagesFor(node.Node, all)...)
		}
		slices.Sort(*wave)
		*wave = slices.Compact(*wave)
	}
	return errors.Join(append(failures, w.talos.PullImages(ctx, target(node), waves))...)
}

func (w *World) podsOf(ctx context.Context, s *situation.Situation, addon addons.Addon) ([]addons.Pod, error) {
	w.pods.mu.Lock()
	defer w.pods.mu.Unlock()
	key := addon.Key() + addon.Origin() + addon.Digest()
	if pods, known := w.pods.byAddon[key]; known {
		return pods, nil
	}
	addon, err := w.loadAddon(ctx, s, addon)
	if err != nil {
		return nil, err
	}
	pods, err := w.installer.Pods(ctx, addon)
	if err != nil {
		return nil, err
	}
	if w.pods.byAddon == nil {
		w.pods.byAddon = map[string][]addons.Pod{}
	}
	w.pods.byAddon[key] = pods
	return pods, nil
}
