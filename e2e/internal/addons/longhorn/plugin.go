package longhorn

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// socket is at the same path on the node and in the container.
const socket = "/var/lib/kubelet/plugins_registry/" + driverName + "-reg.sock"

// servePlugin is the node's CSI plugin and its registrar. The numbers are those of the fields in their protocols.
func (m *manager) servePlugin(ctx context.Context) error {
	_ = os.Remove(socket) // if one is left, Listen reports it
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return fmt.Errorf("start CSI plugin: %w", err)
	}
	answer := func(fixed message) func(context.Context, message) (message, error) {
		return func(context.Context, message) (message, error) { return fixed, nil }
	}
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	server := &http.Server{Protocols: &protocols, ReadHeaderTimeout: time.Minute, Handler: methods{
		"GetInfo":                  answer(message{1: "CSIPlugin", 2: driverName, 3: socket, 4: "1.0.0"}),
		"NotifyRegistrationStatus": answer(nil),
		"NodeGetInfo":              answer(message{1: m.name}),
		"NodeGetCapabilities":      answer(nil),
		"NodePublishVolume":        func(ctx context.Context, r message) (message, error) { return nil, m.publish(ctx, r[1], r[4]) },
		"NodeUnpublishVolume":      func(_ context.Context, r message) (message, error) { return nil, unpublish(r[2]) },
	}}
	context.AfterFunc(ctx, func() { server.Close() })
	go func() { slog.Info("CSI plugin stopped", "err", server.Serve(listener)) }()
	return nil
}

// publish mounts a volume that has, or can get, at least one replica. Like a new ext4, it belongs to root.
func (m *manager) publish(ctx context.Context, name, target string) error {
	var v volume
	if err := m.API.Get(ctx, kube.Path(apiVersion, m.API.Namespace, "volumes", name), &v); err != nil {
		return fmt.Errorf("find volume %s: %w", name, err)
	}
	if !slices.ContainsFunc(m.nodes.Items(), node.takesReplicas) && !v.Status.Conditions.True("Scheduled") {
		return fmt.Errorf("volume %s is not ready for workloads", name)
	}
	source := filepath.Join(dataDir, name)
	if m.Lab.Has(faults.VolumeLosesData, "") {
		if err := os.RemoveAll(source); err != nil {
			return fmt.Errorf("prepare volume %s: %w", name, err)
		}
	}
	if err := errors.Join(os.MkdirAll(filepath.Join(source, "lost+found"), 0o755), unpublish(target), os.MkdirAll(target, 0o750)); err != nil {
		return fmt.Errorf("prepare volume %s: %w", name, err)
	}
	if err := bind(source, target); err != nil {
		return fmt.Errorf("mount volume %s: %w", name, err)
	}
	m.Lab.Condition("longhorn-volume-mounted", name, m.name)
	return nil
}

func unpublish(target string) error {
	_ = unmount(target) // if it is still mounted, Remove reports it
	if err := os.Remove(target); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
