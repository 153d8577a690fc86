package upstream

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pki"
	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// hosts is a server on loopback, with a client that sends every name there.
type hosts struct {
	dir, address, ca string
	client           *http.Client
}

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func start(t *testing.T, inForce ...string) hosts {
	t.Helper()
	authority := must[*pki.Authority](t)(pki.New("test"))
	listener := must[net.Listener](t)(net.Listen("tcp", "127.0.0.1:0"))
	h := hosts{dir: t.TempDir(), address: listener.Addr().String(), ca: string(authority.CertPEM)}
	for _, text := range inForce {
		h.add(t, text)
	}
	done := make(chan error)
	go func() {
		done <- Serve(t.Context(), listener, Options{Dir: h.dir, Authority: authority, Addon: []byte("binary")})
	}()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority.CertPEM)
	h.client = &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, h.address)
		},
	}}
	return h
}

func (h hosts) add(t *testing.T, text string) {
	t.Helper()
	if err := faults.NewBoard(h.dir).Add(must[faults.Fault](t)(faults.Parse(text))); err != nil {
		t.Fatal(err)
	}
}

// get returns the status line and the body, or the error.
func (h hosts) get(ctx context.Context, address string) string {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address, nil)
	if err != nil {
		return err.Error()
	}
	response, err := h.client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.Status + "\n" + string(body)
}

func (h hosts) logged(t *testing.T, name, subject string) bool {
	all := must[[]events.Event](t)(events.Read(h.dir))
	return slices.ContainsFunc(all, func(e events.Event) bool { return e.Name == name && e.Subject == subject })
}

func TestAnswers(t *testing.T) {
	const (
		speaker = "quay.io/v2/metallb/speaker/manifests/v0.15.3"
		traefik = "registry-1.docker.io/v2/library/traefik/manifests/v3.7.1"
		index   = "helm.cilium.io/index.yaml"
		steward = "ghcr.io/v2/butlerdotdev/charts/steward/"
		capi    = "github.com/kubernetes-sigs/cluster-api/releases/download/v1.13.2/"
	)
	for _, test := range []struct{ fault, address, want, wantNot string }{
		{"", speaker, "200 OK", ""},
		{"", "quay.io/v2/metallb/speaker/manifests/v9", "MANIFEST_UNKNOWN", ""},
		{"pull-unauthorized", speaker, "401 ", ""},
		{"pull-not-found=quay.io/metallb/speaker", speaker, "404 ", ""},
		{"pull-not-found=quay.io/metallb/speak", speaker, "200 OK", ""},
		{"pull-rate-limited=docker.io", traefik, "429 ", ""},
		{"pull-rate-limited=docker.io", speaker, "200 OK", ""},
		{"pull-bad-certificate=quay.io", speaker, "x509", ""},
		{"pull-bad-certificate", index, "version: 1.19.4", ""},
		{"chart-repository-down=cilium", index, "503 ", ""},
		{"chart-missing=cilium", index, "200 OK", "cilium"},
		{"chart-version-missing=cilium", index, "version: 1.19.3", "1.19.4"},
		{"chart-version-missing=cilium", "helm.cilium.io/cilium-1.19.4.tgz", "404 ", ""},
		{"", steward + "manifests/0.4.0", "helm.chart.content", ""},
		{"", steward + "tags/list", `["0.4.0"]`, ""},
		{"chart-version-missing=steward", steward + "manifests/0.4.0", "404 ", ""},
		{"chart-repository-down=steward", steward + "manifests/0.4.0", "503 ", ""},
		{"", capi + "core-components.yaml", "${EXP_MACHINE_POOL:=true}", ""},
		{"", capi + "metadata.yaml", "minor: 13", ""},
		{"chart-missing=cluster-api", capi + "core-components.yaml", "404 ", ""},
		{"no-internet", speaker, `Get "`, "200 OK"},
		{"no-internet", Mirror + "/v2/metallb/speaker/manifests/v0.15.3?ns=quay.io", "200 OK", ""},
		{"no-internet", Mirror + "/v2/metallb/speaker/manifests/v0.15.3?ns=ghcr.io", "404 ", ""},
		{"no-internet", Mirror + "/v2/library/traefik/manifests/v3.7.1", "200 OK", ""},
		{"no-internet", Mirror + "/v2/ghcr.io/butlerdotdev/charts/steward/manifests/0.4.0", "helm.chart.content", ""},
		{"no-internet", Mirror + "/charts.longhorn.io/index.yaml", Mirror + "/github.com/longhorn", ""},
		{"no-internet", Mirror + "/" + capi + "core-components.yaml", "capi-controller-manager", ""},
	} {
		t.Run(test.fault+" "+test.address, func(t *testing.T) {
			got := start(t, strings.Fields(test.fault)...).get(t.Context(), test.address)
			if !strings.Contains(got, test.want) || test.wantNot != "" && strings.Contains(got, test.wantNot) {
				t.Errorf("got %q, want %q and not %q", got, test.want, test.wantNot)
			}
		})
	}
}

func TestHangEndsWithItsFault(t *testing.T) {
	h := start(t, "pull-hangs=ghcr.io")
	answer := make(chan string, 1)
	go func() { answer <- h.get(t.Context(), "ghcr.io/v2/kube-vip/kube-vip/manifests/v1.1.2") }()
	select {
	case got := <-answer:
		t.Fatalf("got %q while the registry hangs", got)
	case <-time.After(200 * time.Millisecond):
	}
	if err := faults.NewBoard(h.dir).Clear(faults.Fault{Name: faults.PullHangs}); err != nil {
		t.Fatal(err)
	}
	if got := <-answer; !strings.HasPrefix(got, "200") {
		t.Errorf("got %q after the fault, want 200", got)
	}
}

func TestPullIsWholeAndLogged(t *testing.T) {
	h := start(t)
	image, err := remote.Image(name.MustParseReference("registry.k8s.io/pause:3.10"), remote.WithTransport(h.client.Transport))
	if err != nil {
		t.Fatal(err)
	}
	config, err := image.ConfigFile()
	if err != nil || !slices.Equal(config.Config.Entrypoint, []string{"/pause"}) {
		t.Fatalf("got config %+v and error %v, want entry point /pause", config, err)
	}
	layer := h.get(t.Context(), "registry.k8s.io/v2/pause/blobs/"+config.RootFS.DiffIDs[0].String())
	if got := sha256Hex([]byte(strings.TrimPrefix(layer, "200 OK\n"))); got != config.RootFS.DiffIDs[0].Hex {
		t.Errorf("got a layer with digest %s, want %s", got, config.RootFS.DiffIDs[0].Hex)
	}
	if !h.logged(t, "image-pull", "registry.k8s.io/pause:3.10") {
		t.Error("the pull is not in the event log")
	}
}

func TestOnlyOneRegistryTakesPushes(t *testing.T) {
	transport := remote.WithTransport(start(t).client.Transport)
	image, err := random.Image(64, 1)
	if err != nil {
		t.Fatal(err)
	}
	if err := remote.Write(name.MustParseReference("ghcr.io/some/image:v1"), image, transport); err == nil {
		t.Error("ghcr.io took a push")
	}
	reference := name.MustParseReference(WritableRegistry + "/some/image:v1")
	if err := remote.Write(reference, image, transport); err != nil {
		t.Fatal(err)
	}
	if image, err = remote.Image(reference, transport); err == nil {
		err = validate.Image(image)
	}
	if err != nil {
		t.Errorf("pull what was pushed: %v", err)
	}
}

func TestContainersFollowFaults(t *testing.T) {
	h := start(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	lab := control.Dial(h.address, h.ca)
	lab.Follow(ctx, "speaker")
	h.add(t, "addon-crashes=metallb")
	if !lab.Until(ctx, func(set faults.Set) bool { return set.Has(faults.AddonCrashes, "metallb") }) {
		t.Error("the fault never reached the container")
	}
	if !lab.Chosen(ctx, "a") || lab.Chosen(ctx, "b") || !lab.Chosen(ctx, "a") {
		t.Error("want the first node that asks to be chosen, and no other")
	}
}

func TestDelays(t *testing.T) {
	one, other := delays{enabled: true, seed: 1}.start("cilium-agent"), delays{enabled: true, seed: 2}.start("cilium-agent")
	if again := (delays{enabled: true, seed: 1}).start("cilium-agent"); one != again || one == other || one < 9*time.Second || one > 15*time.Second {
		t.Errorf("got %v, %v again and %v with another seed; want the seed to decide within 9 to 15 s", one, again, other)
	}
	if got := (delays{}).start("cilium-agent"); got != 0 {
		t.Errorf("got %v in the fast profile, want none", got)
	}
}
