package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
)

// Group is the API group that only Harvester serves.
const Group = "harvesterhci.io"

const (
	systemNamespace   = "harvester-system"
	fleetNamespace    = "fleet-local"
	longhornNamespace = "longhorn-system"
)

// Cluster is a Harvester cluster at one moment. What the Source could not list is left empty.
type Cluster struct {
	// Version is like v1.8.2, but may be any text.
	Version string
	// RestoresVMs is true when an upgrade stops the VMs that cannot migrate, and starts them afterwards.
	RestoresVMs bool
	// KubeVirt is KubeVirt's Available condition.
	KubeVirt Condition
	Upgrades []Upgrade
	// Charts are Rancher's ManagedCharts, and Bundles the other Helm bundles that Fleet applies locally.
	Charts, Bundles []Chart
	// UnsettledAddons maps each addon that is neither deployed nor disabled to its status.
	UnsettledAddons map[string]string
	// Backups names the VM backups that are running, and Schedules those that are not suspended.
	Backups, Schedules []string

	// CDI is the importer's configuration object, and ScratchClass the class that it has settled on.
	// HasImporter is false before Harvester 1.5.
	HasImporter  bool
	CDI          Object
	ScratchClass string

	Storage
	VMs []VM
}

// Read lists everything at once.
func Read(ctx context.Context, source Source) Cluster {
	var (
		c     Cluster
		reads sync.WaitGroup
	)
	reads.Go(func() { c.readSettings(ctx, source) })
	reads.Go(func() { c.readImporter(ctx, source) })
	reads.Go(func() { c.readBackups(ctx, source) })
	reads.Go(func() { c.KubeVirt = readKubeVirt(ctx, source) })
	reads.Go(func() { c.Upgrades = readUpgrades(ctx, source) })
	reads.Go(func() { c.Charts = readCharts(ctx, source) })
	reads.Go(func() { c.Bundles = readBundles(ctx, source) })
	reads.Go(func() { c.UnsettledAddons = readAddons(ctx, source) })
	reads.Go(func() { c.Storage = readStorage(ctx, source) })
	reads.Go(func() { c.VMs = readVMs(ctx, source) })
	reads.Wait()
	return c
}

// setting is the form that Harvester's and Longhorn's settings share.
type setting struct {
	Object         `json:"metadata"`
	Value, Default string
}

func (c *Cluster) readSettings(ctx context.Context, source Source) {
	for _, s := range List[setting](ctx, source, Query{Resource: "settings.harvesterhci.io"}) {
		value := cmp.Or(s.Value, s.Default)
		switch s.Name {
		case "server-version":
			c.Version = value
		case "upgrade-config":
			var config struct{ RestoreVM bool }
			c.RestoresVMs = json.Unmarshal([]byte(value), &config) == nil && config.RestoreVM
		}
	}
}

func (c *Cluster) readImporter(ctx context.Context, source Source) {
	type object struct {
		Object `json:"metadata"`
		Status struct{ ScratchSpaceStorageClass string }
	}
	for _, cdi := range List[object](ctx, source, Query{Resource: "cdis.cdi.kubevirt.io"}) {
		c.CDI = cdi.Object
	}
	for _, config := range List[object](ctx, source, Query{Resource: "cdiconfigs.cdi.kubevirt.io"}) {
		if config.Name == "config" {
			c.HasImporter, c.ScratchClass = true, config.Status.ScratchSpaceStorageClass
		}
	}
}

func (c *Cluster) readBackups(ctx context.Context, source Source) {
	type object struct {
		Object `json:"metadata"`
		Spec   struct{ Suspend bool }
		Status struct {
			ReadyToUse bool
			Error      *struct{}
		}
	}
	for _, backup := range List[object](ctx, source, Query{Resource: "virtualmachinebackups.harvesterhci.io"}) {
		if !backup.Status.ReadyToUse && backup.Status.Error == nil {
			c.Backups = append(c.Backups, backup.Key())
		}
	}
	for _, schedule := range List[object](ctx, source, Query{Resource: "schedulevmbackups.harvesterhci.io"}) {
		if !schedule.Spec.Suspend {
			c.Schedules = append(c.Schedules, schedule.Key())
		}
	}
}

func readKubeVirt(ctx context.Context, source Source) Condition {
	type object struct {
		Status struct{ Conditions Conditions }
	}
	if all := List[object](ctx, source, Query{Resource: "kubevirts.kubevirt.io", Namespace: systemNamespace}); len(all) > 0 {
		return all[0].Status.Conditions.Get("Available")
	}
	return Condition{}
}

func readAddons(ctx context.Context, source Source) map[string]string {
	type object struct {
		Object `json:"metadata"`
		Spec   struct{ Enabled bool }
		Status struct{ Status string }
	}
	unsettled := map[string]string{}
	for _, addon := range List[object](ctx, source, Query{Resource: "addons.harvesterhci.io"}) {
		switch status := addon.Status.Status; {
		case addon.Spec.Enabled && status != "AddonDeploySuccessful":
			unsettled[addon.Key()] = "enabled, with status " + cmp.Or(status, "empty")
		case !addon.Spec.Enabled && status != "AddonDisabled" && status != "":
			unsettled[addon.Key()] = "disabled, with status " + status
		}
	}
	return unsettled
}
