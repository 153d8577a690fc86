package addons

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/registry"
)

// tillArchive is a chart that needs a colour, and shows whether it was rendered for an upgrade.
func tillArchive(t *testing.T) []byte {
	t.Helper()
	const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: till}\n" +
		"data: {colour: {{ required \"colour is required\" .Values.colour }}, upgrade: '{{ .Release.IsUpgrade }}'}\n"
	file := must(chartutil.Save(&chart.Chart{
		Metadata:  &chart.Metadata{APIVersion: "v2", Name: "till", Version: "1.0.0", KubeVersion: ">=1.30.0-0"},
		Templates: []*chart.File{{Name: "templates/till.yaml", Data: []byte(configMap)}},
	}, t.TempDir()))(t)
	return must(os.ReadFile(file))(t)
}

// serveTill starts a chart repository, and returns an addon whose chart is in it.
func serveTill(t *testing.T) (Addon, *httptest.Server) {
	t.Helper()
	archive := tillArchive(t)
	files := map[string]string{
		"/charts/till.tgz":   string(archive),
		"/portal/index.yaml": "<html>Please sign in</html>",
		"/charts/index.yaml": fmt.Sprintf(`entries:
  till:
    - {version: 1.0.0, urls: [till.tgz], digest: "%x"}
    - {version: 0.9.0, urls: [gone.tgz]}
    - {version: 0.8.0, urls: [till.tgz], digest: abc}
`, sha256.Sum256(archive)),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if content, ok := files[r.URL.Path]; ok {
			fmt.Fprint(w, content)
		} else if strings.HasPrefix(r.URL.Path, "/busy") {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return Addon{
		Name: "till", Namespace: "shop", Values: []byte(`{"colour":"red"}`), shape: shape{KubernetesVersion: "1.34.3"},
		Chart: Chart{Repository: server.URL + "/charts", Name: "till", Version: "1.0.0"},
	}, server
}

func wantError(t *testing.T, err error, reason string, permanent bool, text string) {
	t.Helper()
	got, ok := errors.AsType[*Error](err)
	if !ok {
		t.Errorf("got %v, want an error with reason %s", err, reason)
	} else if got.Reason() != reason || got.Permanent() != permanent || !strings.Contains(got.Error(), text) {
		t.Errorf("got %q (%s, permanent %t), want %q in it (%s, permanent %t)", got, got.Reason(), got.Permanent(), text, reason, permanent)
	}
}

func TestFetchSaysWhatIsWrong(t *testing.T) {
	till, server := serveTill(t)
	for _, test := range []struct {
		reason    string
		permanent bool
		text      string
		change    func(*Addon)
	}{
		{ReasonUnavailable, true, "/nowhere is unavailable", func(a *Addon) { a.Chart.Repository = server.URL + "/nowhere" }},
		{ReasonUnavailable, false, "503", func(a *Addon) { a.Chart.Repository = server.URL + "/busy" }},
		{ReasonUnavailable, false, "not a chart index", func(a *Addon) { a.Chart.Repository = server.URL + "/portal" }},
		{ReasonUnavailable, true, "no chart tilt; it has till", func(a *Addon) { a.Chart.Name = "tilt" }},
		{ReasonUnavailable, true, "no version 2.0.0; it has 1.0.0", func(a *Addon) { a.Chart.Version = "2.0.0" }},
		{ReasonUnavailable, true, "its archive cannot be had", func(a *Addon) { a.Chart.Version = "0.9.0" }},
		{ReasonUnavailable, false, "index says abc", func(a *Addon) { a.Chart.Version = "0.8.0" }},
		{ReasonInvalidValues, true, "colour is required", func(a *Addon) { a.Values = nil }},
		{ReasonInvalidValues, true, "incompatible with Kubernetes v1.29.0", func(a *Addon) { a.shape.KubernetesVersion = "1.29.0" }},
	} {
		addon := till
		test.change(&addon)
		wantError(t, NewInstaller(nil, t.TempDir()).Fetch(t.Context(), addon), test.reason, test.permanent, test.text)
	}
}

func TestFetchMendsItsCacheAndThenNeedsNoRepository(t *testing.T) {
	till, server := serveTill(t)
	cache := filepath.Join(t.TempDir(), "charts")
	fetch := func() {
		t.Helper()
		if err := NewInstaller(nil, cache).Fetch(t.Context(), till); err != nil {
			t.Fatal(err)
		}
	}
	fetch()
	if err := os.Truncate(must(filepath.Glob(cache + "/*"))(t)[0], 20); err != nil {
		t.Fatal(err)
	}
	fetch()
	server.Close()
	fetch()
}

func TestFetchFromARegistry(t *testing.T) {
	till, _ := serveTill(t)
	server := httptest.NewServer(ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	base := server.Listener.Addr().String() + "/charts"
	artifact := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), registry.ConfigMediaType)
	artifact = must(mutate.AppendLayers(artifact, static.NewLayer(tillArchive(t), registry.ChartLayerMediaType)))(t)
	if err := remote.Write(must(name.ParseReference(base+"/till:1.0.0"))(t), artifact); err != nil {
		t.Fatal(err)
	}
	installer := NewInstaller(nil, "")
	till.Chart.Repository = ociScheme + base
	if err := installer.Fetch(t.Context(), till); err != nil {
		t.Error(err)
	}
	till.Chart.Version = "2.0.0"
	wantError(t, installer.Fetch(t.Context(), till), ReasonUnavailable, true, "has no version 2.0.0")
	till.Chart.Name = "tilt"
	wantError(t, installer.Fetch(t.Context(), till), ReasonUnavailable, true, "has no chart tilt")
}
