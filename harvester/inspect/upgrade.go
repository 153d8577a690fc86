package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
)

// Upgrade is one upgrade of Harvester, past or present.
type Upgrade struct {
	Object
	Version string
	// Latest marks the one that Harvester's UI shows.
	Latest bool
	// Running is true until it has succeeded or failed, and CleaningUp for a while afterwards.
	Running, Failed, CleaningUp bool
	// Image is the name of the ISO image, and of its claim.
	Image      string
	Conditions Conditions
	// Hosts is sorted by name.
	Hosts []HostUpgrade
}

// HostUpgrade is how far one host has got.
type HostUpgrade struct {
	Name string
	// State is Harvester's: Pre-draining, Pre-drained, Post-draining, Waiting Reboot, Succeeded, ...
	State, Message string
	// Since is when the host's last job began or ended, as Harvester records no time for a state. It is
	// zero if no job is left.
	Since time.Time
}

type upgradeObject struct {
	Object `json:"metadata"`
	Spec   struct{ Version string }
	Status struct {
		Conditions   Conditions
		ImageID      string
		NodeStatuses map[string]struct{ State, Reason, Message string }
	}
}

type jobObject struct {
	Object `json:"metadata"`
	Status struct{ StartTime, CompletionTime time.Time }
}

func readUpgrades(ctx context.Context, source Source) []Upgrade {
	const labelUpgrade = "harvesterhci.io/upgrade"
	progress := map[[2]string]time.Time{}
	for _, job := range List[jobObject](ctx, source, Query{Resource: "jobs.batch", Namespace: systemNamespace, Labels: labelUpgrade}) {
		key := [2]string{job.Labels[labelUpgrade], job.Labels["harvesterhci.io/node"]}
		if at := cmp.Or(job.Status.CompletionTime, job.Status.StartTime, job.CreatedAt); at.After(progress[key]) {
			progress[key] = at
		}
	}
	var upgrades []Upgrade
	for _, o := range List[upgradeObject](ctx, source, Query{Resource: "upgrades.harvesterhci.io", Namespace: systemNamespace}) {
		upgrade := o.describe()
		for name, host := range o.Status.NodeStatuses {
			upgrade.Hosts = append(upgrade.Hosts, HostUpgrade{
				Name: name, State: host.State, Message: cmp.Or(host.Message, host.Reason), Since: progress[[2]string{o.Name, name}],
			})
		}
		slices.SortFunc(upgrade.Hosts, func(a, b HostUpgrade) int { return cmp.Compare(a.Name, b.Name) })
		upgrades = append(upgrades, upgrade)
	}
	return upgrades
}

// describe goes by the Completed condition as well as the state label, which can lag.
func (o upgradeObject) describe() Upgrade {
	state, completed := o.Labels["harvesterhci.io/upgradeState"], o.Status.Conditions.Get("Completed").Status
	failed := state == "Failed" || completed == "False"
	_, image, _ := strings.Cut(o.Status.ImageID, "/")
	return Upgrade{
		Object: o.Object, Version: o.Spec.Version, Image: cmp.Or(image, o.Name), Conditions: o.Status.Conditions,
		Latest:  o.Labels["harvesterhci.io/latestUpgrade"] == "true",
		Running: !failed && state != "Succeeded" && completed != "True", Failed: failed,
		CleaningUp: o.Labels["harvesterhci.io/upgradeCleanup"] == "Pending",
	}
}

// Chart is a Helm chart that Fleet keeps installed.
type Chart struct {
	Object
	// Release is the Helm release's namespace/name.
	Release string
	Paused  bool
	Ready   Condition
}

type chartObject struct {
	Object `json:"metadata"`
	Spec   struct {
		// A ManagedChart has the release's name at the top, and a Bundle under Helm.
		ReleaseName, DefaultNamespace, Namespace string
		Helm                                     *struct{ ReleaseName string }
		Paused                                   bool
	}
	Status struct{ Conditions Conditions }
}

func (o chartObject) describe(release string) Chart {
	return Chart{
		Object: o.Object, Paused: o.Spec.Paused, Ready: o.Status.Conditions.Get("Ready"),
		Release: cmp.Or(o.Spec.Namespace, o.Spec.DefaultNamespace, systemNamespace) + "/" + cmp.Or(release, o.Name),
	}
}

func readCharts(ctx context.Context, source Source) []Chart {
	var charts []Chart
	for _, o := range List[chartObject](ctx, source, Query{Resource: "managedcharts.management.cattle.io", Namespace: fleetNamespace}) {
		charts = append(charts, o.describe(o.Spec.ReleaseName))
	}
	return charts
}

// readBundles leaves out the bundles that mirror a ManagedChart, whose names start with mcc-.
func readBundles(ctx context.Context, source Source) []Chart {
	var bundles []Chart
	for _, o := range List[chartObject](ctx, source, Query{Resource: "bundles.fleet.cattle.io", Namespace: fleetNamespace}) {
		if o.Spec.Helm != nil && !strings.HasPrefix(o.Name, "mcc-") {
			bundles = append(bundles, o.describe(o.Spec.Helm.ReleaseName))
		}
	}
	return bundles
}
