package addons

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

func overriding(name string, source spec.AddonSource) func(*spec.Spec) {
	return func(s *spec.Spec) { s.Addons.Overrides = map[string]spec.AddonSource{name: source} }
}

func TestChangedReopensOnlyWhatChanged(t *testing.T) {
	file := spec.LocalFile{Path: "/f", SHA256: "1"}
	for _, c := range []struct {
		reopen, refusal string
		change          func(*spec.Spec)
	}{
		{"[]", "", func(s *spec.Spec) { s.Cluster.Workers.Replicas = 5 }},
		{"[]", "", overriding(Cilium, spec.AddonSource{Repository: "oci://mirror"})},
		{"[]", "", func(s *spec.Spec) { s.Addons.Charts = nil }},
		{"[cilium]", "", overriding(Cilium, spec.AddonSource{Version: "1.20.3"})},
		{"[cilium]", "a 1.20 release first", overriding(Cilium, spec.AddonSource{Version: "1.21.0"})},
		{"[longhorn]", "no downgrade", overriding(Longhorn, spec.AddonSource{Version: "1.11.1"})},
		{"[traefik]", "", overriding(Traefik, spec.AddonSource{Version: "38.0.0"})},
		{"[metallb]", "", overriding(MetalLB, spec.AddonSource{ValuesFile: file})},
		{"[kube-vip]", "", overriding(KubeVIP, spec.AddonSource{Version: "1.1.3"})},
		{"[butler-provider]", "", func(s *spec.Spec) { s.ProviderNetwork.Mode = "ipam" }},
		{"[flux]", "", func(s *spec.Spec) { s.Addons.GitOps.PasswordFile = file }},
		{"[shop]", "in namespace shop", func(s *spec.Spec) { s.Addons.Charts[0].Namespace = "other" }},
	} {
		base := func() spec.Spec {
			s := everything()
			s.Addons.GitOps.PasswordFile, s.Addons.Charts = spec.LocalFile{Path: "/f", SHA256: "0"}, []spec.UserAddon{{Name: "shop"}}
			return s
		}
		next := base()
		c.change(&next)
		reopen, err := Changed(base(), next, func(string) bool { return true })
		if fmt.Sprint(reopen) != c.reopen || (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("got %v and %v, want %s and %q", reopen, err, c.reopen, c.refusal)
		}
		if _, err := Changed(base(), next, func(string) bool { return false }); err != nil {
			t.Errorf("a change to an addon that never ran was refused: %v", err)
		}
	}
}

func TestAnAddonThatLeavesTheFileIsSaidToStay(t *testing.T) {
	next := everything()
	next.Addons.Console.Enabled = new(false)
	if got := Differences(everything(), next); len(got) != 1 || got[0].Action != ActionLeave || got[0].Name != ButlerConsole {
		t.Errorf("got %d differences: %+v", len(got), got)
	}
}

func TestAJumpIsHeldAgainstTheReleaseItself(t *testing.T) {
	revision := func(version string, status release.Status) *release.Release {
		return &release.Release{Chart: &chart.Chart{Metadata: &chart.Metadata{Version: version}}, Info: &release.Info{Status: status}}
	}
	revisions := history{
		revision("1.17.0", release.StatusSuperseded), revision("1.18.0", release.StatusSuperseded),
		revision("1.19.4", release.StatusDeployed), revision("1.20.0", release.StatusFailed),
	}
	for next, allowed := range map[string]bool{"1.17.0": false, "1.18.0": true, "1.19.3": false, "1.19.4": true, "1.20.1": true, "1.21.0": false} {
		if err := revisions.checkJump(planned(t, everything(), Cilium), next); (err == nil) != allowed {
			t.Errorf("to %s: got %v", next, err)
		}
	}
}

func TestUsersAddonsTakeTheirPlaceInTheOrder(t *testing.T) {
	s := everything()
	s.Addons.GitOps.URL = "https://example.com/r"
	s.Addons.Charts = []spec.UserAddon{{Name: "late", DependsOn: []string{"next"}}, {Name: "next", DependsOn: []string{Flux}}, {Name: "early"}}
	names := namesOf(must(Plan(s))(t))
	if want := []string{"early", Flux, "next", "late"}; !slices.Equal(names[len(names)-4:], want) {
		t.Errorf("got %v, want it to end with %v", names, want)
	}
	s.Addons.Charts[1].DependsOn = []string{"late"}
	if _, err := Plan(s); err == nil {
		t.Error("a cycle was planned")
	}
}

func TestValuesAreLaidOverEachOther(t *testing.T) {
	s := everything()
	overriding(Traefik, spec.AddonSource{
		Values: `{"a":{"inline":1},"gone":null,"ingressClass":{"enabled":true}}`, ValuesFile: spec.LocalFile{Path: "/v", SHA256: "1"},
	})(&s)
	addon := planned(t, s, Traefik)
	files := spec.Contents{"1": []byte("a: {inline: 0, file: 12345678901}\ndeployment: {replicas: 7}\ningressClass: {enabled: false}")}
	loaded := must(addon.Load(t.Context(), files))(t)
	const want = `{"a":{"file":12345678901,"inline":1},"deployment":{"replicas":7},"gone":null,"ingressClass":{"enabled":true,"isDefaultClass":true}}`
	if string(loaded.Values) != want || loaded.Digest() != addon.Digest() {
		t.Errorf("got %s with digest %s, want %s with %s", loaded.Values, loaded.Digest(), want, addon.Digest())
	}
	if _, err := addon.Load(t.Context(), spec.Contents{}); err == nil {
		t.Error("a missing file was loaded")
	}
}

func TestLocalSourcesAreChecked(t *testing.T) {
	files := spec.Contents{"chart": tillArchive(t), "text": []byte("a: b")}
	for want, user := range map[string]spec.AddonSource{
		"":                            {Path: spec.LocalFile{SHA256: "chart"}, Values: `{"colour":"red"}`},
		"colour is required":          {Path: spec.LocalFile{SHA256: "chart"}},
		"the cluster file says 2.0.0": {Path: spec.LocalFile{SHA256: "chart"}, Version: "2.0.0"},
		"neither a chart's archive":   {Path: spec.LocalFile{SHA256: "text"}},
	} {
		s := everything()
		s.Addons.Charts = []spec.UserAddon{{Name: "till", AddonSource: user}}
		err := NewInstaller(nil, "").Fetch(t.Context(), must(planned(t, s, "till").Load(t.Context(), files))(t))
		if want != "" {
			wantError(t, err, ReasonInvalidValues, true, want)
		} else if err != nil {
			t.Error(err)
		}
	}
}

func TestImagesAreFoundInArgumentsToo(t *testing.T) {
	s := everything()
	s.Addons.Manifests = []spec.UserAddon{{Name: "m", Inline: []spec.Document{`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p"},"spec":{
		"initContainers":[{"image":"busybox"}],
		"containers":[{"image":"r/a:1","command":["--engine-image","r/b:2","--c=r/c@sha256:ab","https://r/x:80"],"env":[{"value":"r.io/d:v4"},{"value":"/var/lib"}]}]}}`}}}
	if got := must(NewInstaller(nil, "").Images(t.Context(), planned(t, s, "m")))(t); fmt.Sprint(got) != "[busybox r.io/d:v4 r/a:1 r/b:2 r/c@sha256:ab]" {
		t.Errorf("got %v", got)
	}
}
