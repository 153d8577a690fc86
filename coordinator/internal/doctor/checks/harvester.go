package checks

import (
	"cmp"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

const (
	harvesterNamespace = "harvester-system"
	// hostsNamespace holds the Cluster API objects that stand for Harvester's own hosts.
	hostsNamespace = "fleet-local"
	labelWitness   = "node-role.harvesterhci.io/witness"
	// drainHoldOff covers the migrations and replica rebuilds of an ordinary drain.
	drainHoldOff = 10 * time.Minute
)

// upgrade returns the upgrade that is under way.
func (in Input) upgrade() (inspect.Upgrade, bool) {
	if i := slices.IndexFunc(in.Harvester.Upgrades, func(u inspect.Upgrade) bool { return u.Running }); i >= 0 {
		return in.Harvester.Upgrades[i], true
	}
	return inspect.Upgrade{}, false
}

func (in Input) upgradingServices() bool {
	upgrade, _ := in.upgrade()
	return upgrade.Conditions.Get("SystemServicesUpgraded").Status == "Unknown"
}

// hostsIn returns the hosts that the running upgrade has in a state.
func (in Input) hostsIn(state string) []inspect.HostUpgrade {
	upgrade, _ := in.upgrade()
	return slices.DeleteFunc(slices.Clone(upgrade.Hosts), func(h inspect.HostUpgrade) bool { return h.State != state })
}

// hostFact names a host's place in the running upgrade.
func (in Input) hostFact(host inspect.HostUpgrade) Fact {
	upgrade, _ := in.upgrade()
	return fact("Upgrade "+upgrade.Key(), "host %s is %s", host.Name, host.State)
}

// storageHosts counts the hosts that can hold VMs and replicas.
func (in Input) storageHosts() int {
	count := 0
	for _, node := range in.Nodes {
		if !isWitness(node) {
			count++
		}
	}
	return count
}

func isWitness(node survey.Node) bool { return node.Labels[labelWitness] == "true" }

// beforeUpgrade wraps a check that holds only while no upgrade runs, since an upgrade itself cordons
// hosts and degrades volumes.
func beforeUpgrade(check Check) Check {
	look := check.Look
	check.Needs = append(check.Needs, upgrades)
	check.Look = func(in Input) []Suspect {
		if _, running := in.upgrade(); running {
			return nil
		}
		suspects := look(in)
		for i := range suspects {
			suspects[i].Severity = cmp.Or(suspects[i].Severity, in.refusesUpgrade())
		}
		return suspects
	}
	return check
}

// refusesUpgrade is the severity of something that harms nothing today, but stops an upgrade.
func (in Input) refusesUpgrade() finding.Severity {
	if in.BeforeUpgrade {
		return finding.Blocker
	}
	return finding.Warning
}

// volumeName prefers the claim, which is what people know a volume by.
func volumeName(v inspect.Volume) string { return cmp.Or(v.Claim, v.Name) }

func (in Input) volumesWhere(match func(inspect.Volume) bool) []string {
	var names []string
	for _, volume := range in.Harvester.Volumes {
		if match(volume) {
			names = append(names, volumeName(volume))
		}
	}
	return names
}

// healthyHosts lists the hosts that have a healthy replica of the volume.
func healthyHosts(v inspect.Volume) []string {
	var hosts []string
	for _, replica := range v.Replicas {
		if replica.Healthy && !slices.Contains(hosts, replica.Host) {
			hosts = append(hosts, replica.Host)
		}
	}
	return hosts
}

// copyOff reports whether the volume has a healthy replica on another host, and that host is up.
func (in Input) copyOff(v inspect.Volume, host string) bool {
	return slices.ContainsFunc(healthyHosts(v), func(other string) bool {
		node, _ := byKey(in.Nodes, other)
		return other != host && node.Ready().Status == "True"
	})
}

// lastCopyOn reports whether losing the host's replica would leave the volume none that can be used.
func (in Input) lastCopyOn(v inspect.Volume, host string) bool {
	return slices.Contains(healthyHosts(v), host) && !in.copyOff(v, host)
}

// impaired reports whether a volume is short of copies. On two hosts a volume that wants three is always
// degraded, so there its replicas are counted.
func (in Input) impaired(v inspect.Volume) bool {
	if v.Robustness == "degraded" && in.storageHosts() <= 2 {
		return len(healthyHosts(v)) < min(v.WantedReplicas, in.storageHosts())
	}
	return v.Robustness == "degraded" || v.Robustness == "faulted"
}

// listed is one suspect about many things, or none if there are no names.
func listed(names []string, source, what string, suspect Suspect) []Suspect {
	if len(names) == 0 {
		return nil
	}
	suspect.Facts = append(suspect.Facts, fact(source, "%s: %s", what, few(names)))
	return []Suspect{suspect}
}
