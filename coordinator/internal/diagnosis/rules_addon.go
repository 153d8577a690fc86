package diagnosis

import (
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

func addonRules() []Rule {
	return []Rule{
		chartUnavailable(),
		valuesInvalid(),
		extensionMissing(),
		storageOnSystemDisk(),
		volumeNotReady(),
		imagePullFailed(),
		helmReleaseLocked(),
		podsRefused(),
		addonUnhealthy(),
		webhookNotReady(),
		addonUpgradeUnsupported(),
		fluxNotSynced(),
		managedByFlux(),
		addonLeftInstalled(),
	}
}

// failedChart is an addon's action that a step still wants, and whose last attempt failed.
type failedChart struct {
	addon addons.Addon
	snapshot.Attempt
}

// failedCharts lists the failures that have one of the reasons.
func (in Input) failedCharts(reasons ...string) []failedChart {
	var failed []failedChart
	for _, step := range in.Steps {
		for _, action := range step.Actions {
			addon, planned := in.Graph.Addon(action.Subject)
			if attempt := action.In(in.Situation); planned && slices.Contains(reasons, attempt.Reason) {
				failed = append(failed, failedChart{addon, attempt})
			}
		}
	}
	return failed
}

// keyOf says where in the cluster file an addon is changed.
func keyOf(addon addons.Addon) string {
	switch {
	case addon.Name == addons.ButlerProvider:
		return "the cluster file's tenant settings"
	case !addon.User:
		return "addons.overrides." + addon.Name
	case addon.IsChart():
		return "its item of addons.charts"
	}
	return "its item of addons.manifests"
}

// works reports whether the addon is planned, and its workloads are seen to be ready.
func (in Input) works(name string) bool {
	addon, planned := in.Graph.Addon(name)
	return planned && addon.Unready(in.Kubernetes) == ""
}
