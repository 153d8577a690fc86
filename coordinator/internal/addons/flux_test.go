package addons

import (
	"fmt"
	"testing"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	dynamicfake "k8s.io/client-go/dynamic/fake"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

func fakeFlux(t *testing.T, manifest string) dynamic.Interface {
	t.Helper()
	lists := map[schema.GroupVersionResource]string{{Group: "helm.toolkit.fluxcd.io", Version: "v2", Resource: "helmreleases"}: "HelmReleaseList"}
	return dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists, must(kube.Decode([]byte(manifest)))(t)...)
}

func TestFluxIsGivenItsRepository(t *testing.T) {
	s := everything()
	if objects := applied(t, planned(t, s, Flux)); len(objects) != 1 {
		t.Errorf("with no repository, got %v", objects)
	}
	s.Addons.GitOps = spec.GitOps{Type: spec.Flux, URL: "https://example.com/r", Ref: "prod", PasswordFile: spec.LocalFile{SHA256: "1"}}
	overriding(Flux, spec.AddonSource{Values: `{"distribution":{"registry":"mirror"}}`})(&s)
	objects := applied(t, must(planned(t, s, Flux).Load(t.Context(), spec.Contents{"1": []byte("key\n")}))(t))
	wantAll(t, objects["Secret flux-system"], `"data":{"password":"a2V5","username":"Z2l0"}`)
	wantAll(t, objects["FluxInstance flux"], `"ref":"refs/heads/prod"`, `"pullSecret":"flux-system"`, `{"registry":"mirror","version":"2.x"}`)
}

func TestFluxIsReadyOnlyOnceItHasAppliedTheRepository(t *testing.T) {
	const objects = `
{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, metadata: {name: flux, namespace: flux-system, generation: 2},
 spec: {sync: {kind: GitRepository}}, status: {conditions: [{type: Ready, %s}]}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: flux-system, namespace: flux-system, generation: 2},
 status: {artifact: {revision: new}, conditions: [{type: Ready, %s}]}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: flux-system, namespace: flux-system, generation: 2},
 status: {lastAppliedRevision: %s, conditions: [{type: Ready, %s}]}}`
	const ready, stale, failed = `status: "True", observedGeneration: 2`, `status: "True", observedGeneration: 1`,
		`status: "False", observedGeneration: 2, reason: Broken, message: why`
	for _, c := range []struct{ instance, source, revision, applied, reason, text string }{
		{ready, ready, "new", ready, "", ""},
		{stale, ready, "new", ready, ReasonNotReady, "FluxInstance flux-system/flux to be ready"},
		{ready, stale, "new", failed, ReasonNotReady, "GitRepository flux-system/flux-system to be ready"},
		{ready, ready, "old", ready, ReasonNotReady, "to apply new"},
		{failed, failed, "new", failed, ReasonFluxFailed, "GitRepository flux-system/flux-system: Broken: why"},
		{ready, ready, "old", failed, ReasonFluxFailed, "Kustomization flux-system/flux-system: Broken: why"},
	} {
		api := fakeFlux(t, fmt.Sprintf(objects, c.instance, c.source, c.revision, c.applied))
		if err := proveFlux(t.Context(), api, planned(t, everything(), Flux)); c.reason != "" {
			wantError(t, err, c.reason, false, c.text)
		} else if err != nil {
			t.Error(err)
		}
	}
}

func TestAHelmReleaseIsMatchedAsFluxDoes(t *testing.T) {
	for text, want := range map[string]string{
		"metadata: {name: shop-till, namespace: shop}":                                                        "shop/shop-till",
		"metadata: {name: x, namespace: flux}, spec: {releaseName: shop-till, storageNamespace: shop}":        "flux/x",
		"metadata: {name: till, namespace: flux}, spec: {targetNamespace: shop, storageNamespace: shop}":      "flux/till",
		"metadata: {name: shop-till, namespace: flux}, spec: {releaseName: shop-till, targetNamespace: shop}": "",
	} {
		api := fakeFlux(t, "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, "+text+"}")
		if got := must(findHelmRelease(t.Context(), api, Addon{Name: "shop-till", Namespace: "shop"}))(t); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestInstallWritesNothingOnceFluxHasTheRelease(t *testing.T) {
	s := newShop(t)
	s.mustInstall(t, "red")
	s.helmRelease = "flux-system/till"
	wantError(t, s.install(t, "blue"), ReasonFluxOwns, true, "flux-system/till")
	chart := must(s.charts.load(t.Context(), s.till.Chart))(t)
	must(action.NewUpgrade(s.config).Run("till", chart, map[string]any{"colour": "green"}))(t)
	s.mustInstall(t, "green")
	s.setStatus(t, 2, release.StatusPendingUpgrade)
	wantError(t, s.install(t, "blue"), ReasonFluxOwns, true, "flux-system/till")
	s.wantHistory(t, "install red superseded, upgrade green pending-upgrade")
}
