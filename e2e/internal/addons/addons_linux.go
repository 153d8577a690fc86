// Package addons runs the stand-in that an image's entry point names.
package addons

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/furrow-dev/furrow/e2e/internal/addons/certmanager"
	"github.com/furrow-dev/furrow/e2e/internal/addons/cilium"
	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kubevip"
	"github.com/furrow-dev/furrow/e2e/internal/addons/longhorn"
	"github.com/furrow-dev/furrow/e2e/internal/addons/metallb"
	"github.com/furrow-dev/furrow/e2e/internal/addons/platform"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
	"github.com/furrow-dev/furrow/e2e/internal/addons/traefik"
)

type program struct {
	name, addon string
	run         func(context.Context, pod.Container) error
}

func programs() []program {
	all := []program{
		{"kube-vip", "kube-vip", kubevip.Run},
		{"cilium-agent", "cilium", cilium.Agent},
		{"cilium-operator-generic", "cilium", cilium.Operator},
		{"cert-manager", "cert-manager", certmanager.Controller},
		{"cainjector", "cert-manager", certmanager.Injector},
		{"webhook", "cert-manager", certmanager.Webhook},
		{"startupapicheck", "cert-manager", certmanager.CheckAPI},
		{"longhorn-manager", "longhorn", longhorn.Manager},
		{"deploy-driver", "longhorn", longhorn.DeployDriver},
		{"controller", "metallb", metallb.Controller},
		{"speaker", "metallb", metallb.Speaker},
		{"traefik", "traefik", traefik.Run},
		{"etcd", "steward", platform.Etcd},
		{"kubectl", "steward", platform.EtcdHook},
		{"butler-server", "butler-console", platform.Server},
		{"butler-console", "butler-console", platform.Frontend},
		{"hello", "hello", platform.Hello},
	}
	for _, manager := range platform.Managers() {
		all = append(all, program{manager.Program, manager.Addon, manager.Run})
	}
	return all
}

// Run runs the program of that name until it fails or ctx ends.
func Run(ctx context.Context, name string, args []string) error {
	switch {
	case name == "pause":
		<-ctx.Done()
		return nil
	case name == "true":
		return nil
	case name == "cilium-agent" && len(args) > 0:
		return cilium.Init(args)
	case name == "longhorn-manager" && slices.Contains(args, "deploy-driver"):
		name = "deploy-driver"
	}
	all := programs()
	i := slices.IndexFunc(all, func(p program) bool { return p.name == name })
	// These programs change links and routes, so they run nowhere but in the lab's images.
	if i < 0 || os.Getenv(control.AddressEnv) == "" {
		return fmt.Errorf("%s runs only inside the images that furrow-lab-upstream serves", name)
	}
	return pod.Start(ctx, name, all[i].addon, args, all[i].run)
}
