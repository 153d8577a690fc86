// Package kube runs the real containerd, kubelet and control plane, configured as Talos configures them.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const (
	criConfigFile = "/etc/cri/containerd.toml"
	sandboxImage  = "registry.k8s.io/pause:3.10"

	pullTimeout     = 20 * time.Minute
	notFoundRetries = 5
)

// criConfig is for containerd 1.6 in a user namespace.
const criConfig = `version = 2
root = "/var/lib/containerd"
state = "/run/containerd"
disabled_plugins = [
  "io.containerd.internal.v1.opt", "io.containerd.internal.v1.restart", "io.containerd.internal.v1.tracing",
  "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs", "io.containerd.snapshotter.v1.devmapper",
  "io.containerd.snapshotter.v1.zfs", "io.containerd.tracing.processor.v1.otlp",
]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "` + sandboxImage + `"
  disable_cgroup = true
  disable_apparmor = true
  restrict_oom_score_adj = true
  disable_hugetlb_controller = true
  stats_collect_period = 120
[plugins."io.containerd.grpc.v1.cri".containerd]
  snapshotter = "overlayfs"
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/opt/cni/bin"
  conf_dir = "/etc/cni/net.d"
[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = "` + hostsDir + `"
`

// Runtime is the node's containerd.
type Runtime struct {
	sys *system.System
	// settings is containerd's config file, once the registries' own files are written.
	settings *system.Value[string]
}

// NewRuntime returns a containerd that is not yet running.
func NewRuntime(sys *system.System) *Runtime {
	return &Runtime{sys: sys, settings: system.NewValue[string](sys)}
}

// Run runs the cri service until ctx ends. New mirrors apply at once, and new credentials by a
// restart that containers outlive.
func (r *Runtime) Run(ctx context.Context) {
	service := r.sys.Service("cri")
	if !service.WaitFor(ctx, r.sys.Network()) {
		return
	}
	defer system.Start(ctx, r.followRegistries)()

	system.Follow(ctx, r.sys, func() (string, bool) { return r.settings.Get(), r.settings.Get() != "" }, func(ctx context.Context, settings string) {
		if err := r.sys.WriteFile(criConfigFile, []byte(settings), 0o600); err != nil {
			service.Set(system.Failed, "Failed to run pre stage: %v", err)
			return
		}
		service.Supervise(ctx, system.Process{
			Command: system.Command{Path: system.ProgramsDir + "/containerd", Args: []string{"containerd", "--config", criConfigFile}, Env: r.sys.Environment()},
			Health:  system.Health{Check: r.check, Failing: 200 * time.Millisecond, Passing: 10 * time.Second},
		})
	})
}

func credentials(cfg config.Provider) string {
	var text strings.Builder
	auths := cfg.RegistryAuthConfigs()
	for _, host := range slices.Sorted(maps.Keys(auths)) {
		auth := auths[host]
		fmt.Fprintf(&text, "[plugins.\"io.containerd.grpc.v1.cri\".registry.configs.%q.auth]\n", host)
		fmt.Fprintf(&text, "  username = %q\n  password = %q\n  auth = %q\n  identitytoken = %q\n",
			auth.Username(), auth.Password(), auth.Auth(), auth.IdentityToken())
	}
	return text.String()
}

func (r *Runtime) call(call func(*grpc.ClientConn) error) error {
	conn, err := grpc.NewClient("unix://"+r.sys.Path(constants.CRIContainerdAddress), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	return call(conn)
}

func (r *Runtime) check(ctx context.Context) error {
	return r.call(func(conn *grpc.ClientConn) error {
		_, err := cri.NewRuntimeServiceClient(conn).Version(ctx, &cri.VersionRequest{})
		return err
	})
}

// ErrNoImage marks a pull of an image that the registry does not have.
var ErrNoImage = errors.New("not found")

// Pull fetches a service's image unless the node has it.
func (r *Runtime) Pull(ctx context.Context, image string) error {
	return r.PullWithin(ctx, image, notFoundRetries)
}

// PullWithin fetches an image unless the node has it. Like Talos it retries for twenty minutes, but only so
// many times for one that does not exist.
func (r *Runtime) PullWithin(ctx context.Context, image string, retries int) error {
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	for notFound := 0; ; {
		err := r.call(func(conn *grpc.ClientConn) error {
			images, spec := cri.NewImageServiceClient(conn), &cri.ImageSpec{Image: image}
			if held, err := images.ImageStatus(ctx, &cri.ImageStatusRequest{Image: spec}); err != nil || held.Image != nil {
				return err
			}
			if err := checkMirrors(r.sys.Config.Get(), image); err != nil {
				return err
			}
			_, err := images.PullImage(ctx, &cri.PullImageRequest{Image: spec})
			return err
		})
		switch {
		case err == nil:
			return nil
		case status.Code(err) == codes.NotFound:
			notFound++
			err = fmt.Errorf("failed to pull image %q: failed to resolve reference %[1]q: %[1]s: %w", image, ErrNoImage)
		default:
			err = fmt.Errorf("failed to pull image %q: %s", image, status.Convert(err).Message())
		}
		if notFound > retries || ctx.Err() != nil {
			return err
		}
		r.sys.Logs.Printf("retrying error: %v", err)
		if !system.Sleep(ctx, r.sys.Timing.PullRetry<<notFound) {
			return err
		}
	}
}

// Origin returns the name under which a pulled image was published, wherever it has been copied since.
func (r *Runtime) Origin(ctx context.Context, image string) (string, error) {
	var info struct {
		ImageSpec struct {
			Config struct{ Labels map[string]string }
		}
	}
	err := r.call(func(conn *grpc.ClientConn) error {
		held, err := cri.NewImageServiceClient(conn).ImageStatus(ctx, &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: image}, Verbose: true})
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(held.Info["info"]), &info)
	})
	if err != nil {
		return "", fmt.Errorf("inspect image %s: %w", image, err)
	}
	return info.ImageSpec.Config.Labels["org.opencontainers.image.ref.name"], nil
}
