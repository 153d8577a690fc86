package addons

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	kubefake "helm.sh/helm/v3/pkg/kube/fake"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
)

// shop is an Installer whose Helm keeps releases in a fake cluster's Secrets, so that labels behave as
// they really do.
type shop struct {
	*Installer
	till      Addon
	config    *action.Configuration
	resources *kubefake.FailingKubeClient
	// helmRelease is the HelmRelease that has the till, if any.
	helmRelease string
}

func newShop(t *testing.T) *shop {
	t.Helper()
	s := &shop{Installer: NewInstaller(nil, "")}
	s.till, _ = serveTill(t)
	s.resources = &kubefake.FailingKubeClient{PrintingKubeClient: kubefake.PrintingKubeClient{Out: io.Discard}}
	s.config = &action.Configuration{
		Releases:   storage.Init(driver.NewSecrets(fake.NewSimpleClientset().CoreV1().Secrets("shop"))),
		KubeClient: s.resources, Capabilities: chartutil.DefaultCapabilities.Copy(), Log: discardLog,
	}
	s.config.Capabilities.KubeVersion = *must(chartutil.ParseKubeVersion("1.34.3"))(t)
	s.helm = func(context.Context, string) (*action.Configuration, error) { return s.config, nil }
	s.fluxOwner = func(context.Context, Addon) (string, error) { return s.helmRelease, nil }
	return s
}

func (s *shop) install(t *testing.T, colour string) error {
	t.Helper()
	addon := s.till
	addon.Values = fmt.Appendf(nil, `{"colour":%q}`, colour)
	return s.Install(t.Context(), addon, Facts{})
}

func (s *shop) mustInstall(t *testing.T, colour string) {
	t.Helper()
	if err := s.install(t, colour); err != nil {
		t.Fatal(err)
	}
}

// setStatus leaves a revision as a killed process would.
func (s *shop) setStatus(t *testing.T, revision int, status release.Status) {
	t.Helper()
	r := must(s.config.Releases.Get("till", revision))(t)
	r.Info.Status = status
	if err := s.config.Releases.Update(r); err != nil {
		t.Fatal(err)
	}
}

func (s *shop) wantHistory(t *testing.T, want string) {
	t.Helper()
	var got []string
	for _, r := range must(readHistory(s.config, "till"))(t) {
		operation := "install"
		if strings.Contains(r.Manifest, "upgrade: 'true'") {
			operation = "upgrade"
		}
		got = append(got, fmt.Sprint(operation, " ", r.Config["colour"], " ", r.Info.Status))
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("history is %q, want %q", strings.Join(got, ", "), want)
	}
}

func TestInstallWritesOnlyWhatChanged(t *testing.T) {
	s := newShop(t)
	var group errgroup.Group
	for range 3 {
		group.Go(func() error { return s.install(t, "red") })
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	s.wantHistory(t, "install red deployed")
	s.mustInstall(t, "blue")
	s.mustInstall(t, "blue")
	s.wantHistory(t, "install red superseded, upgrade blue deployed")
}

func TestInstallRecoversItsOwnFirstInstall(t *testing.T) {
	for _, status := range []release.Status{release.StatusPendingInstall, release.StatusFailed} {
		s := newShop(t)
		s.mustInstall(t, "red")
		s.setStatus(t, 1, status)
		s.mustInstall(t, "red")
		s.wantHistory(t, "install red failed, install red deployed")
	}
}

func TestInstallRecoversItsOwnUpgrade(t *testing.T) {
	s := newShop(t)
	s.mustInstall(t, "red")
	s.resources.UpdateError = errors.New(`failed calling webhook "w": no endpoints available for service "s"`)
	wantError(t, s.install(t, "blue"), ReasonWebhookNoEndpoints, false, "install till")
	s.resources.UpdateError = nil
	s.setStatus(t, 2, release.StatusPendingUpgrade)
	s.mustInstall(t, "blue")
	s.wantHistory(t, "install red superseded, upgrade blue failed, upgrade blue deployed")
}

func TestInstallLeavesAnothersPendingUpgradeAlone(t *testing.T) {
	s := newShop(t)
	s.mustInstall(t, "red")
	chart := must(s.charts.load(t.Context(), s.till.Chart))(t)
	theirs := must(action.NewUpgrade(s.config).Run("till", chart, map[string]any{"colour": "green"}))(t)
	if kube.ReleaseDigest(theirs.Labels, 1) == "" {
		t.Fatal("Helm no longer copies labels to the next revision, so this test proves less than it should")
	}
	s.setStatus(t, 2, release.StatusPendingUpgrade)
	wantError(t, s.install(t, "red"), ReasonLocked, false, "shop/till is pending-upgrade at revision 2")
	s.wantHistory(t, "install red superseded, upgrade green pending-upgrade")
}

func TestHelmSendsNothingAfterItsContextEnds(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("got a request for %s", r.URL)
	}))
	defer server.Close()
	ctx, cancel := context.WithCancel(t.Context())
	helm := must(connectHelm(ctx, &rest.Config{Host: server.URL}, "shop"))(t)
	cancel()
	if _, err := readHistory(helm, "till"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want %v", err, context.Canceled)
	}
}
