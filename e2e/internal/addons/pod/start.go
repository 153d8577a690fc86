package pod

import (
	"context"
	"os"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// Start runs a program of an addon, after its assumed start-up time and subject to the addon's faults.
func Start(ctx context.Context, name, addon string, args []string, run func(context.Context, Container) error) error {
	api, err := kube.InCluster()
	if err != nil {
		return err
	}
	lab := control.Dial(os.Getenv(control.AddressEnv), os.Getenv(control.CAEnv))
	if !control.Sleep(ctx, lab.Follow(ctx, name)) {
		return nil
	}
	hostname, _ := os.Hostname() // only a detail of events
	crashes := func(set faults.Set) bool { return set.Has(faults.AddonCrashes, addon) }
	crash := func() {
		lab.Condition("addon-crashed", name, hostname)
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
	lab.Condition("addon-started", name, hostname)
	return run(ctx, Container{Args: args, API: api, Lab: lab})
}
