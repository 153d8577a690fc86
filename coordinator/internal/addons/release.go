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
	hookTimeout = 8 * time.Minute // Steward's hook waits for three etcd members and their volumes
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

// checkJump holds the version that is deployed against the next. The way back to the one before it
// stays open, as it is for `helm rollback`.
func (h history) checkJump(addon Addon, next string) error {
	deployed, previous := "", ""
	for _, r := range h {
		served := r.Info.Status == release.StatusDeployed || r.Info.Status == release.StatusSuperseded
		if served && r.Chart.Metadata.Version != deployed {
			deployed, previous = r.Chart.Metadata.Version, deployed
		}
	}
	if sameVersion(next, previous) && newer(deployed, next) {
		return nil
	}
	if err := addon.checkJump(deployed, next); err != nil {
		return permanent(ReasonUnsupportedJump, "%w", err)
	}
	return nil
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
	// Before the unlock, which would fail a revision that Flux is writing.
	if owner, err := i.fluxOwner(ctx, addon); err != nil {
		return fmt.Errorf("install %s: %w", addon.Name, err)
	} else if owner != "" {
		return leftToFlux(addon, owner, revisions.last())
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
	chart, err := i.chartOf(ctx, addon)
	if err != nil {
		return err
	}
	if err := revisions.checkJump(addon, chart.Metadata.Version); err != nil {
		return err
	}
	values, err := chartutil.ReadValues(addon.Values)
	if err != nil {
		return permanent(ReasonInvalidValues, "read the values of %s: %w", addon.Name, err)
	}
	labels := kube.ReleaseLabels(addon.Digest(), revisions.last().Version+1)
	var written *release.Release
	if revisions.upgradable() {
		upgrade := action.NewUpgrade(helm)
		upgrade.Namespace, upgrade.Labels, upgrade.Timeout = addon.Namespace, labels, hookTimeout
		upgrade.ResetValues, upgrade.DisableOpenAPIValidation, upgrade.MaxHistory = true, true, maxHistory
		written, err = upgrade.RunWithContext(ctx, addon.Name, chart, values)
	} else {
		helm.Releases.MaxHistory = maxHistory
		install := action.NewInstall(helm)
		install.ReleaseName, install.Namespace, install.Labels, install.Timeout = addon.Name, addon.Namespace, labels, hookTimeout
		install.Replace, install.DisableOpenAPIValidation = true, true
		written, err = install.RunWithContext(ctx, chart, values)
	}
	if err == nil {
		return nil
	}
	// A change to a running cluster has had no preflight, and Helm's errors do not say whose fault they are.
	if written == nil || written.Manifest == "" {
		if _, unfit := i.render(ctx, addon); unfit != nil {
			return unfit
		}
	}
	return classify(fmt.Errorf("install %s: %w", addon.Name, err))
}
