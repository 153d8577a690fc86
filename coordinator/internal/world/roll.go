package world

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
)

// disturb runs an action that takes a node, or a part of it, out of service for a while. A control plane's
// turn starts with a fresh look at etcd's other members.
func (w *World) disturb(ctx context.Context, s *situation.Situation, node situation.Node, act func() error) error {
	if node.IsControlPlane() && s.Record.Done(steps.Join.Of(node.Name)) {
		if err := w.talos.CheckEtcd(ctx, otherMembers(s.Record, node.Name)); err != nil {
			return err
		}
	}
	return act()
}

// otherMembers lists the recorded control planes but one, those that wait for their removal included.
func otherMembers(r record.Record, except string) []talos.Target {
	var targets []talos.Target
	for _, name := range slices.Sorted(maps.Keys(r.Nodes)) {
		if node := r.Nodes[name]; name != except && r.IsControlPlane(name) && !node.Removed && node.ConfiguredAddress.IsValid() {
			targets = append(targets, memberTarget(node))
		}
	}
	return targets
}

func memberTarget(node record.Node) talos.Target {
	return talos.Target{Address: node.Address, UUID: node.UUID, MAC: node.MAC, ControlPlane: true}
}

func (w *World) leaveEtcd(ctx context.Context, s *situation.Situation, name string) error {
	others := otherMembers(s.Record, name)
	if !steps.Lifeless(s, name) {
		if err := w.talos.CheckEtcd(ctx, others); err != nil {
			return err
		}
	}
	return w.talos.RemoveMember(ctx, name, memberTarget(s.Record.Nodes[name]), others)
}

// upgradeTalos keeps the node's own schematic, and with it the extensions, unless the spec has changed it.
func (w *World) upgradeTalos(ctx context.Context, s *situation.Situation, node situation.Node) error {
	wanted := s.Spec
	wanted.Talos.Version = s.Record.Upgrade.Version
	wanted.Talos.Schematic = cmp.Or(s.Record.Upgrade.Schematic, node.Talos.Schematic, s.Spec.Talos.Schematic)
	if wanted.Talos.Schematic == "" && len(node.Talos.Extensions) > 0 {
		return fmt.Errorf("%s has extensions but no schematic, and the plain installer would drop them: set talos.schematic", node.Name)
	}
	return w.talos.Upgrade(ctx, target(node), talos.InstallerImage(wanted))
}

// regenerate keeps the agent's first credentials as the node has them, since new files would need a reboot.
func (w *World) regenerate(ctx context.Context, s *situation.Situation, node situation.Node) talos.Generator {
	return func(held []talos.File) ([]byte, error) {
		files, err := w.agentFiles(node)
		if err != nil {
			return nil, err
		}
		for i, file := range files {
			if j := slices.IndexFunc(held, func(h talos.File) bool { return h.Path == file.Path }); j >= 0 {
				files[i] = held[j]
			}
		}
		return w.machineConfig(ctx, s, node, files)
	}
}

func (w *World) applyConfig(ctx context.Context, s *situation.Situation, node situation.Node, mayReboot bool) error {
	defer w.editing(node.Name)()
	changed, err := w.talos.Apply(ctx, target(node), w.regenerate(ctx, s, node), mayReboot)
	if changed && !mayReboot {
		w.Board.Update(func(s *snapshot.Snapshot) {
			observed := s.Nodes[node.Name]
			observed.ReconfiguredAt = time.Now()
			s.Nodes[node.Name] = observed
		})
	}
	return err
}

func (w *World) setAPIServer(ctx context.Context, s *situation.Situation, node situation.Node) error {
	defer w.editing(node.Name)()
	return w.talos.SetAPIServer(ctx, target(node), w.regenerate(ctx, s, node))
}

func (w *World) setImages(ctx context.Context, s *situation.Situation, node situation.Node) error {
	defer w.editing(node.Name)()
	return w.talos.SetImages(ctx, target(node), agentPods(s), w.mirror(s, node))
}

// editing keeps two actions from each writing back a node's config without the other's change.
func (w *World) editing(node string) (done func()) {
	w.editsMu.Lock()
	lock := cmp.Or(w.edits[node], new(sync.Mutex))
	w.edits[node] = lock
	w.editsMu.Unlock()
	lock.Lock()
	return lock.Unlock
}

func (w *World) syncManifests(ctx context.Context, s *situation.Situation) error {
	objects, err := w.talos.Manifests(ctx, target(s.ControlPlanes()[0]))
	if err != nil {
		return err
	}
	return w.Kube.ApplyYAML(ctx, objects)
}
