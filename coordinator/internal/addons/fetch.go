package addons

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/renameio/v2"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
)

const downloadTimeout = 90 * time.Second

// Fetch downloads an addon, unless it is cached. It checks that a chart renders with the addon's values
// for the cluster's Kubernetes version, and that a manifest parses. It needs no cluster.
func (i *Installer) Fetch(ctx context.Context, addon Addon) (err error) {
	if addon.IsChart() {
		_, err = i.render(ctx, addon)
	} else {
		_, err = i.objects(ctx, addon)
	}
	return err
}

// render returns what `helm template` would.
func (i *Installer) render(ctx context.Context, addon Addon) (string, error) {
	loaded, err := i.chartOf(ctx, addon)
	if err != nil {
		return "", err
	}
	values, err := chartutil.ReadValues(addon.Values)
	if err != nil {
		return "", permanent(ReasonInvalidValues, "read the values of %s: %w", addon.Name, err)
	}
	install := action.NewInstall(&action.Configuration{Log: discardLog})
	install.ReleaseName, install.Namespace = addon.Name, addon.Namespace
	install.DryRun, install.ClientOnly, install.APIVersions = true, true, askedAPIs(loaded)
	if install.KubeVersion, err = chartutil.ParseKubeVersion(addon.shape.KubernetesVersion); err != nil {
		return "", permanent(ReasonInvalidValues, "read Kubernetes version %q: %w", addon.shape.KubernetesVersion, err)
	}
	rendered, err := install.Run(loaded, values)
	if err != nil {
		i.charts.forget(archiveName(addon.Chart))
		return "", permanent(ReasonInvalidValues, "render chart %s %s: %w", addon.Chart.Name, loaded.Metadata.Version, err)
	}
	documents := []string{rendered.Manifest}
	for _, hook := range rendered.Hooks {
		if !slices.Contains(hook.Events, release.HookTest) {
			documents = append(documents, hook.Manifest)
		}
	}
	return strings.Join(documents, "\n---\n"), nil
}

// requiredAPI finds a template's test for the lack of an API.
var requiredAPI = regexp.MustCompile(`not \(?\$?\.Capabilities\.APIVersions\.Has "([^"]+)"`)

// askedAPIs lists the APIs without which a chart may refuse to render. With no cluster to ask they are
// taken to exist, since an earlier addon may bring them.
func askedAPIs(c *chart.Chart) (apis []string) {
	for _, template := range c.Templates {
		for _, match := range requiredAPI.FindAllSubmatch(template.Data, -1) {
			apis = append(apis, string(match[1]))
		}
	}
	for _, dependency := range c.Dependencies() {
		apis = append(apis, askedAPIs(dependency)...)
	}
	return apis
}

// chartOf returns a copy of the addon's chart that is the caller's own.
func (i *Installer) chartOf(ctx context.Context, addon Addon) (*chart.Chart, error) {
	file := addon.Chart.File
	if file.IsZero() {
		return i.charts.load(ctx, addon.Chart)
	}
	loaded, err := loader.LoadArchive(bytes.NewReader(addon.loaded.content))
	if err != nil {
		return nil, permanent(ReasonInvalidValues, "%s is neither a chart's archive nor its directory: %w", file.Path, err)
	}
	if err := action.CheckDependencies(loaded, loaded.Metadata.Dependencies); err != nil {
		return nil, permanent(ReasonInvalidValues, "chart %s lacks dependencies; run `helm dependency build` on it: %w", file.Path, err)
	}
	if want := addon.override.Version; want != "" && !sameVersion(want, loaded.Metadata.Version) {
		return nil, permanent(ReasonInvalidValues, "chart %s is version %s, but the cluster file says %s", file.Path, loaded.Metadata.Version, want)
	}
	return loaded, nil
}

// chartStore downloads each chart once. A pinned version does not change, so nothing expires, and a
// cached chart costs no look at its repository's index.
type chartStore struct {
	dir    string
	custom atomic.Pointer[http.RoundTripper]
	busy   keyedLock
	// archives holds a []byte for each file name.
	archives sync.Map
}

func (s *chartStore) transport() http.RoundTripper {
	if custom := s.custom.Load(); custom != nil {
		return *custom
	}
	return http.DefaultTransport
}

// load returns a copy of the chart that is the caller's own, as Helm modifies what it installs.
func (s *chartStore) load(ctx context.Context, c Chart) (*chart.Chart, error) {
	name := archiveName(c)
	unlock, err := s.busy.lock(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("fetch chart %s: %w", c, err)
	}
	defer unlock()
	if loaded, err := loader.LoadArchive(bytes.NewReader(s.cached(name))); err == nil {
		return loaded, nil
	}
	download := s.downloadIndexed
	if strings.HasPrefix(c.Repository, ociScheme) {
		download = s.downloadOCI
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	archive, err := download(ctx, c)
	if err != nil {
		return nil, err
	}
	loaded, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, transient(ReasonUnavailable, "the download of chart %s is not a chart: %w", c, err)
	}
	s.keep(name, archive)
	return loaded, nil
}

func archiveName(c Chart) string {
	return fmt.Sprintf("%s-%s.tgz", filepath.Base(c.Name), shortHash(c.String()))
}

// forget drops a download that is of no use, so that a repository which has been put right is asked again.
func (s *chartStore) forget(name string) {
	s.archives.Delete(name)
	if s.dir != "" {
		_ = os.Remove(filepath.Join(s.dir, name)) // it may never have been written
	}
}

// cached returns nothing for a chart that is not there or cannot be read.
func (s *chartStore) cached(name string) []byte {
	if archive, ok := s.archives.Load(name); ok {
		return archive.([]byte)
	}
	if s.dir == "" {
		return nil
	}
	archive, _ := os.ReadFile(filepath.Join(s.dir, name))
	return archive
}

// keep ignores a disk that cannot be written, which only costs a later run another download.
func (s *chartStore) keep(name string, archive []byte) {
	s.archives.Store(name, archive)
	if s.dir != "" && os.MkdirAll(s.dir, 0o700) == nil {
		_ = renameio.WriteFile(filepath.Join(s.dir, name), archive, 0o600)
	}
}
