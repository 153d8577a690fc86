package addons

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"helm.sh/helm/v3/pkg/storage/driver"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
)

const (
	hookTimeout = 5 * time.Minute
	maxHistory  = 10
)

// history is a release's revisions, oldest first.
type history []*release.Release

func readHistory(helm *action.Configuration, name string) (history, error) {
	revisions, err := helm.Releases.History(name)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, fmt.Errorf("read release %s: %w", name, err)
	}
	releaseutil.SortByRevision(revisions)
	return revisions, nil
}

// last returns the newest revision, or revision 0 of a release that does not exist.
func (h history) last() *release.Release {
	if len(h) == 0 {
		return &release.Release{Info: &release.Info{Status: release.StatusUninstalled}}
	}
	return h[len(h)-1]
}

func (h history) matches(addon Addon) bool {
	last := h.last()
	return last.Info.Status == release.StatusDeployed && kube.ReleaseDigest(last.Labels, last.Version) == addon.Digest()
}

// upgradable is false until an install has succeeded. A failed one is installed again, not upgraded,
// since upgrade hooks such as Longhorn's expect a working installation.
func (h history) upgradable() bool {
	switch h.last().Info.Status {
	case release.StatusUninstalled:
		return false
	case release.StatusFailed:
		return slices.ContainsFunc(h, func(r *release.Release) bool { return r.Info.Status == release.StatusDeployed })
	default:
		return true
	}
}

// release brings an addon's Helm release to the planned chart and values.
func (i *Installer) release(ctx context.Context, addon Addon) error {
	helm, err := i.helm(ctx, addon.Namespace)
	if err != nil {
		return fmt.Errorf("install %s: %w", addon.Name, err)
	}
	revisions, err := readHistory(helm, addon.Name)
	if err != nil || revisions.matches(addon) {
		return err
	}
	if err := unlock(helm, revisions.last()); err != nil {
		return err
	}
	if err := i.deploy(ctx, helm, addon, revisions); err != nil {
		return err
	}
	// Helm reports success even if it could not record it.
	if revisions, err = readHistory(helm, addon.Name); err == nil && !revisions.matches(addon) {
		return fmt.Errorf("install %s: the release was left %s", addon.Name, revisions.last().Info.Status)
	}
	return err
}

// unlock marks a revision that Furrow left pending as failed, which lets Helm go on from it.
func unlock(helm *action.Configuration, last *release.Release) error {
	status := last.Info.Status
	if !status.IsPending() && status != release.StatusUninstalling {
		return nil
	}
	if status == release.StatusUninstalling || kube.ReleaseDigest(last.Labels, last.Version) == "" {
		return transient(ReasonLocked,
			"release %s/%s is %s at revision %d, and Furrow did not start that: let it finish, or if it is abandoned "+
				"use `helm rollback` or `helm uninstall` on it", last.Namespace, last.Name, status, last.Version)
	}
	last.SetStatus(release.StatusFailed, "Interrupted while "+status.String())
	if err := helm.Releases.Update(last); err != nil {
		return fmt.Errorf("unlock release %s: %w", last.Name, err)
	}
	return nil
}

// deploy writes the next revision. It skips Helm's OpenAPI validation, which downloads and parses the
// whole schema to check what the API server checks anyway.
func (i *Installer) deploy(ctx context.Context, helm *action.Configuration, addon Addon, revisions history) error {
	chart, err := i.charts.load(ctx, addon.Chart)
	if err != nil {
		return err
	}
	values, err := chartutil.ReadValues(addon.Values)
	if err != nil {
		return permanent(ReasonInvalidValues, "read the values of %s: %w", addon.Name, err)
	}
	labels := kube.ReleaseLabels(addon.Digest(), revisions.last().Version+1)
	if revisions.upgradable() {
		upgrade := action.NewUpgrade(helm)
		upgrade.Namespace, upgrade.Labels, upgrade.Timeout = addon.Namespace, labels, hookTimeout
		upgrade.ResetValues, upgrade.DisableOpenAPIValidation, upgrade.MaxHistory = true, true, maxHistory
		_, err = upgrade.RunWithContext(ctx, addon.Name, chart, values)
	} else {
		helm.Releases.MaxHistory = maxHistory
		install := action.NewInstall(helm)
		install.ReleaseName, install.Namespace, install.Labels, install.Timeout = addon.Name, addon.Namespace, labels, hookTimeout
		install.Replace, install.DisableOpenAPIValidation = true, true
		_, err = install.RunWithContext(ctx, chart, values)
	}
	if err != nil {
		return classify(fmt.Errorf("install %s: %w", addon.Name, err))
	}
	return nil
}
