package world

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/agentpod"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/protocol"
)

func target(node situation.Node) talos.Target {
	return talos.Target{Address: node.Address, UUID: node.Record.UUID, MAC: node.Record.MAC, ControlPlane: node.IsControlPlane()}
}

// configure makes a node's machine config and sends it.
func (w *World) configure(ctx context.Context, s *situation.Situation, node situation.Node) error {
	files, err := w.agentFiles(node)
	if err != nil {
		return err
	}
	config, err := w.machineConfig(ctx, s, node, files)
	if err != nil {
		return err
	}
	return w.talos.Configure(ctx, target(node), config)
}

// machineConfig is the config that the node should have now, with the agent's files taken from files.
func (w *World) machineConfig(ctx context.Context, s *situation.Situation, node situation.Node, files []talos.File) ([]byte, error) {
	// After a reboot its API may be back before the watch is.
	if !node.Described() {
		return nil, fmt.Errorf("make the machine config of %s: it has not shown its address and system disk yet", node.Name)
	}
	cluster, err := talos.Open(w.Secrets.Talos, s.Spec)
	if err != nil {
		return nil, err
	}
	// Any other file that a node holds came from a patch, which adds it again if it is still wanted.
	files = slices.DeleteFunc(slices.Clone(files), func(f talos.File) bool { return !strings.HasPrefix(f.Path, protocol.StateDir+"/") })
	subnet, _ := node.Subnet()
	return cluster.MachineConfig(ctx, talos.NodeConfig{
		Node: node.Node, MAC: node.Record.MAC, Endpoint: s.Record.Endpoint(), Address: subnet,
		InstallDisk: node.Talos.SystemDisk, Pods: agentPods(s), Files: files, Mirror: w.mirror(s, node),
		LocalFiles: w.Files, Hold: s.Record.NeedsUpgrade(node.Talos.Version, node.Talos.Schematic),
		// A change to kubelet's settings restarts it, which can hang on Talos 1.12.1.
		SlowStaticPods: s.Record.BuiltInFormat1(),
	})
}

func (w *World) agentFiles(node situation.Node) ([]talos.File, error) {
	reader, err := w.talosReader()
	if err != nil {
		return nil, err
	}
	wanted, err := agentpod.Files(w.Secrets.Authority, node.Name, node.Record.Incarnation, reader)
	if err != nil {
		return nil, err
	}
	files := make([]talos.File, len(wanted))
	for i, file := range wanted {
		files[i] = talos.File{Path: file.Path, Mode: file.Mode, Content: []byte(file.Content)}
	}
	return files, nil
}

func (w *World) talosReader() (credentials agentpod.TalosCredentials, err error) {
	credentials.CA, credentials.Cert, credentials.Key, err = w.talos.ReaderCredentials()
	return credentials, err
}

func agentPods(s *situation.Situation) []corev1.Pod {
	if s.Spec.Agent.Mode != spec.StaticPod {
		return nil
	}
	return []corev1.Pod{agentpod.Static(steps.AgentImage(s))}
}

func (w *World) mirror(s *situation.Situation, node situation.Node) talos.Mirror {
	endpoints, _ := s.Mirrors(node)
	return talos.Mirror{Endpoints: endpoints, CA: w.Secrets.Authority.CertPEM}
}
