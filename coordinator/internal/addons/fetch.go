package addons

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
)

const downloadTimeout = 90 * time.Second

// Fetch downloads an addon's chart, unless it is cached, and checks that it renders with the addon's
// values for the cluster's Kubernetes version. It needs no cluster.
func (i *Installer) Fetch(ctx context.Context, addon Addon) error {
	if addon.manifest != "" {
		return nil
	}
	_, err := i.render(ctx, addon)
	return err
}

// render returns what `helm template` would.
func (i *Installer) render(ctx context.Context, addon Addon) (string, error) {
	loaded, err := i.charts.load(ctx, addon.Chart)
	if err != nil {
		return "", err
	}
	values, err := chartutil.ReadValues(addon.Values)
	if err != nil {
		return "", permanent(ReasonInvalidValues, "read the values of %s: %w", addon.Name, err)
	}
	install := action.NewInstall(&action.Configuration{Log: discardLog})
	install.ReleaseName, install.Namespace = addon.Name, addon.Namespace
	install.DryRun, install.ClientOnly = true, true
	if install.KubeVersion, err = chartutil.ParseKubeVersion(addon.shape.KubernetesVersion); err != nil {
		return "", permanent(ReasonInvalidValues, "read Kubernetes version %q: %w", addon.shape.KubernetesVersion, err)
	}
	rendered, err := install.Run(loaded, values)
	if err != nil {
		i.charts.forget(addon.Chart)
		return "", permanent(ReasonInvalidValues, "render chart %s %s: %w", addon.Chart.Name, addon.Chart.Version, err)
	}
	return rendered.Manifest, nil
}

// chartStore downloads each chart once. A pinned version does not change, so nothing expires, and a
// cached chart costs no look at its repository's index.
type chartStore struct {
	dir       string
	transport http.RoundTripper
	busy      keyedLock
	// archives holds a []byte for each file name.
	archives sync.Map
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

// forget drops a chart that is of no use, so that a repository which has been put right is asked again.
func (s *chartStore) forget(c Chart) {
	s.archives.Delete(archiveName(c))
	if s.dir != "" {
		_ = os.Remove(filepath.Join(s.dir, archiveName(c))) // it may never have been written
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
