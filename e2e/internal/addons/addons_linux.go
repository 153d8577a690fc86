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
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kubevip"
	"github.com/furrow-dev/furrow/e2e/internal/addons/longhorn"
	"github.com/furrow-dev/furrow/e2e/internal/addons/metallb"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
	"github.com/furrow-dev/furrow/e2e/internal/addons/traefik"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

type program struct {
	name, addon string
	run         func(context.Context, pod.Container) error
}

func programs() []program {
	return []program{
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
	}
}

// Run runs the program of that name until it fails or ctx ends.
func Run(ctx context.Context, name string, args []string) error {
	switch {
	case name == "pause":
		<-ctx.Done()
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
	return all[i].start(ctx, args)
}

func (p program) start(ctx context.Context, args []string) error {
	api, err := kube.InCluster()
	if err != nil {
		return err
	}
	lab := control.Dial(os.Getenv(control.AddressEnv), os.Getenv(control.CAEnv))
	if !control.Sleep(ctx, lab.Follow(ctx, p.name)) {
		return nil
	}
	hostname, _ := os.Hostname() // only a detail of events
	crashes := func(set faults.Set) bool { return set.Has(faults.AddonCrashes, p.addon) }
	crash := func() {
		lab.Condition("addon-crashed", p.name, hostname)
		panic("invalid memory address or nil pointer dereference")
	}
	if crashes(lab.Faults()) {
		crash()
	}
	go func() {
		if lab.Until(ctx, crashes) {
			crash()
		}
	}()
	lab.Condition("addon-started", p.name, hostname)
	return p.run(ctx, pod.Container{Args: args, API: api, Lab: lab})
}
