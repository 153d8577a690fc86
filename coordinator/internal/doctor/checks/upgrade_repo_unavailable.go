package checks

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// UpgradeRepoUnavailable is raised when a host stays Post-draining because the upgrade's repository does not serve.
const UpgradeRepoUnavailable finding.Code = "UpgradeRepoUnavailable"

func upgradeRepoUnavailable() Check {
	return Check{
		Code: UpgradeRepoUnavailable, HoldOff: drainHoldOff, Fixable: true, Uses: []string{upgrades, jobs, deployments, vms, claims, volumes, replicas},
		Look: func(in Input) []Suspect { return gather(in.hostsIn("Post-draining"), in.repolessHost) },
	}
}

func (in Input) repoKey() string {
	upgrade, _ := in.upgrade()
	return harvesterNamespace + "/upgrade-repo-" + upgrade.Name
}

// repoVolume follows the running upgrade's image to its Longhorn volume.
func (in Input) repoVolume() (inspect.Volume, bool) {
	upgrade, running := in.upgrade()
	key := harvesterNamespace + "/" + upgrade.Image
	claim, _ := byKey(in.Claims, key)
	for _, volume := range in.Harvester.Volumes {
		if volume.Name == claim.Spec.VolumeName || volume.Claim == key {
			return volume, running
		}
	}
	return inspect.Volume{}, false
}

func repoServes(d survey.Deployment) bool {
	return d.Status.Conditions.Get("Available").Status == "True"
}

func (in Input) repolessHost(host inspect.HostUpgrade) *Suspect {
	s := &Suspect{
		Subject: host.Name, Since: host.Since, Facts: []Fact{in.hostFact(host)},
		Summary: "the post-drain job waits for the upgrade repository, which is not available",
	}
	repo, found := byKey(in.Deployments, in.repoKey())
	if !found {
		// Up to Harvester 1.6 the repository is a VM.
		vm, found := byKey(in.Harvester.VMs, in.repoKey())
		if !found || vm.Status == "Running" {
			return nil
		}
		s.Facts = append(s.Facts, fact("VM "+vm.Key(), "it is %s; %s", vm.Status, vm.Trouble))
		s.Plan, s.Remedy = refuse("the repository is a VM"), "Get VM "+vm.Key()+" running on another host. Do not restart the upgrade."
		return s
	}
	if repoServes(repo) {
		return nil
	}
	s.Facts = append(s.Facts, in.workloadFacts(repo)...)
	volume, known := in.repoVolume()
	if known {
		s.Facts = append(s.Facts, fact("Volume "+volume.Name, "it is %s and %s, wants %d replicas, and has healthy ones on: %s",
			volume.State, volume.Robustness, volume.WantedReplicas, cmp.Or(few(healthyHosts(volume)), "no host")))
	}
	otherwise := "Get the repository's pods running. Do not restart the upgrade."
	if in.stranded(volume, host.Name) {
		s.Summary, s.Since = "the upgrade repository's volume has no usable replica off the drained host, so the post-drain job waits for ever", time.Time{}
		otherwise = fmt.Sprintf("Do not delete that replica. Run `kubectl uncordon %s` so that Longhorn can start it, knowing that "+
			"workloads may then land on a host about to reboot. Once the volume is attached, raise it to 2 replicas.", host.Name)
	}
	s.Plan = in.restoreRepo(repo, volume, host.Name)
	s.Remedy = s.Plan.remedy(UpgradeRepoUnavailable, "let the repository serve without the drained host", otherwise)
	return s
}

// stranded is true of a volume that cannot work without the host.
func (in Input) stranded(v inspect.Volume, host string) bool {
	there := slices.ContainsFunc(v.Replicas, func(r inspect.Replica) bool { return r.Host == host })
	return there && (v.Robustness == "faulted" || (in.Knows(nodes) && in.lastCopyOn(v, host)))
}

func (in Input) restoreRepo(repo survey.Deployment, volume inspect.Volume, host string) Plan {
	upgrade, _ := in.upgrade()
	change := Change{Expect: "the repository is available", Done: func(in Input) bool {
		deployment, _ := byKey(in.Deployments, repo.Key())
		now, found := byKey(in.Harvester.Upgrades, upgrade.Key())
		return repoServes(deployment) || (found && !now.Running && !now.Failed)
	}}
	drained := slices.IndexFunc(volume.Replicas, func(r inspect.Replica) bool { return r.Host == host })
	switch reason := in.unread(nodes, volumes, replicas); {
	case reason != "":
		return refuse("it cannot be shown that no data is at risk (%s)", reason)
	case volume.Name == "":
		return refuse("the repository's volume was not found")
	case !in.copyOff(volume, host) || volume.Robustness == "faulted":
		return refuse("no other host has a healthy replica of the repository's volume")
	case volume.State == "attaching" && drained >= 0:
		change.Resource, change.Object = replicas, volume.Replicas[drained].Object
	case volume.State == "attached" && repo.Status.ReadyReplicas > 0 && repo.Spec.Replicas > 1:
		change.Resource, change.Object, change.Spec = deployments, repo.Object, `{"replicas":1}`
	default:
		return refuse("no pod can serve, and the drained host's replica is not why")
	}
	return Plan{Changes: []Change{change}}
}
