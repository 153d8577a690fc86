package verify

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// withManifest returns a run whose cluster has one of a user's manifests, and that addon.
func withManifest(t *testing.T, manifest spec.UserAddon) (*run, addons.Addon) {
	r, _ := newRun(t)
	r.installer, r.files, r.spec.Addons.Manifests = addons.NewInstaller(r.kube, ""), spec.Contents{}, []spec.UserAddon{manifest}
	plan, err := addons.Plan(r.spec)
	must(t, err)
	return r, plan[slices.IndexFunc(plan, func(a addons.Addon) bool { return a.User })]
}

func TestAManifestsWorkloadsCountInAnyNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, addon := withManifest(t, spec.UserAddon{
			Name: "shop", Inline: []spec.Document{`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web","namespace":"far"}}`},
		})
		for ready, want := range map[int]State{1: Failed, 2: Passed} {
			r.observe = func(_ context.Context, namespaces []string, publish func(snapshot.Kubernetes)) {
				if slices.Contains(namespaces, "far") {
					publish(snapshot.Kubernetes{Answering: true, Workloads: map[string]snapshot.Workload{
						"far/web": {Kind: "Deployment", Desired: 2, Ready: ready, Current: true},
					}})
				}
			}
			objects, err := r.objectsOf(t.Context(), addon)
			must(t, err)
			workloads, err := r.readyWorkloads(t.Context(), addon, objects)
			expect(t, r.resultOf("shop", count(workloads, "workload"), err), want, map[State]string{Failed: "far/web has 1 of 2", Passed: "1 workload"}[want])
		}
	})
}

func TestAManifestThatCannotBeReadDoesNotPass(t *testing.T) {
	r, addon := withManifest(t, spec.UserAddon{Name: "shop", AddonSource: spec.AddonSource{Path: spec.LocalFile{Path: "shop.yaml", SHA256: "1"}}})
	proved, err := r.checkAddon(t.Context(), addon)
	expect(t, r.resultOf("shop", proved, err), Skipped, "cannot read its manifest", "shop.yaml")
}
