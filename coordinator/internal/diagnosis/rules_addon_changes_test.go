package diagnosis

import (
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// reopen opens an addon's step again, with a new value, and gives the result of its Install.
func (a *altered) reopen(addon, reason string) {
	a.Record.Spec.Addons.Overrides = map[string]spec.AddonSource{addon: {Values: `{"new":true}`}}
	delete(a.Record.Steps, addon)
	a.Snapshot.Attempts = map[string]snapshot.Attempt{"install/" + addon: {Reason: reason, Error: "refused", Permanent: true, Failures: 1}}
}

func TestChangesToAddons(t *testing.T) {
	testAlterations(t, []alteration{
		{
			name: "a jump", want: AddonUpgradeUnsupported, says: "left as it is",
			change: func(a *altered) { a.reopen(addons.Cilium, addons.ReasonUnsupportedJump) },
		},
		{
			name: "Flux has it", says: "were not applied",
			change: func(a *altered) { a.reopen(addons.Cilium, addons.ReasonFluxOwns) },
		},
		{name: "a chart has left the file", lasts: time.Hour, says: "stays installed", change: func(a *altered) {
			a.Snapshot.Kubernetes.Releases["shop/till"] = snapshot.Release{Revision: 1, Status: "deployed", Digest: "ours"}
		}},
		{name: "a stranger's pod beside a user's addon", lasts: time.Hour, change: func(a *altered) {
			a.Record.Spec.Addons.Manifests = []spec.UserAddon{{Name: "mine"}}
			a.Record.Steps["mine"] = a.Record.Steps[addons.Cilium]
			a.Snapshot.Kubernetes.Pods = append(a.Snapshot.Kubernetes.Pods, snapshot.Pod{Namespace: "default", Name: "p", Reason: "CrashLoopBackOff"})
		}},
	})
}
