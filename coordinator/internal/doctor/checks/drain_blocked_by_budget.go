package checks

import (
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// DrainBlockedByBudget is raised when a host stays Pre-drained behind its instance manager's disruption budget.
const DrainBlockedByBudget finding.Code = "DrainBlockedByBudget"

func drainBlockedByBudget() Check {
	return Check{
		Code: DrainBlockedByBudget, HoldOff: drainHoldOff, Fixable: true, Uses: []string{upgrades, jobs, budgets, instanceManagers},
		Look: func(in Input) []Suspect { return gather(in.hostsIn("Pre-drained"), in.budgetedHost) },
	}
}

func (in Input) budgetedHost(host inspect.HostUpgrade) *Suspect {
	if node, known := byKey(in.Nodes, host.Name); known && !node.Spec.Unschedulable {
		return nil
	}
	s := &Suspect{
		Subject: host.Name, Since: host.Since, Facts: []Fact{in.hostFact(host)},
		Summary: "the drain cannot evict Longhorn's instance manager, which a PodDisruptionBudget protects",
	}
	var orphaned []survey.Bare
	for _, budget := range in.Budgets {
		manager, ok := in.managerOn(host.Name, budget)
		if !ok {
			continue
		}
		s.Facts = append(s.Facts, fact("PodDisruptionBudget "+budget.Key(), "it protects the instance manager on %s", host.Name))
		if len(manager.Orphans) > 0 && in.Knows(engines) {
			orphaned = append(orphaned, budget)
			s.Facts = append(s.Facts, fact("InstanceManager "+manager.Name, "it lists engines that are stopped or gone: %s", few(manager.Orphans)))
		}
	}
	if len(s.Facts) == 1 {
		return nil
	}
	s.Plan = in.releaseHost(host.Name, orphaned)
	s.Remedy = s.Plan.remedy(DrainBlockedByBudget, "delete the budget that only an orphaned engine holds",
		"Do not delete the budget. Longhorn removes it once no volume is attached there and each has a healthy replica elsewhere.")
	return s
}

// managerOn finds the host's instance manager that a budget is named after.
func (in Input) managerOn(host string, budget survey.Bare) (inspect.InstanceManager, bool) {
	for _, manager := range in.Harvester.Managers {
		if manager.Name == budget.Name {
			return manager, manager.Host == host
		}
	}
	pod, _ := byKey(in.Pods, budget.Key())
	return inspect.InstanceManager{}, pod.Node == host && pod.Labels["longhorn.io/component"] == "instance-manager"
}

func (in Input) releaseHost(host string, orphaned []survey.Bare) Plan {
	if reason := in.unread(nodes, volumes, replicas, engines, instanceManagers); reason != "" {
		return refuse("it cannot be shown that no data is at risk (%s)", reason)
	}
	attached := in.volumesWhere(func(v inspect.Volume) bool { return v.Host == host && v.State != "detached" })
	for _, manager := range in.Harvester.Managers {
		if manager.Host == host && len(attached) == 0 {
			attached = manager.Serving
		}
	}
	last := in.volumesWhere(func(v inspect.Volume) bool { return in.lastCopyOn(v, host) })
	short := in.volumesWhere(func(v inspect.Volume) bool {
		return v.State == "attached" && (in.impaired(v) || (v.Robustness != "healthy" && v.Robustness != "degraded"))
	})
	switch {
	case len(last) > 0:
		return refuse("%s holds the last healthy replica of %s", host, few(last))
	case len(attached) > 0:
		return refuse("volumes are still attached on %s: %s", host, few(attached))
	case len(short) > 0:
		return refuse("attached volumes are not healthy: %s", few(short))
	case len(orphaned) == 0:
		return refuse("no orphaned engine explains the budget, so Longhorn keeps it on purpose")
	}
	var plan Plan
	for _, budget := range orphaned {
		plan.Changes = append(plan.Changes, Change{Resource: budgets, Object: budget.Object})
	}
	final := &plan.Changes[len(plan.Changes)-1]
	final.Expect = host + " is past Pre-drained"
	upgrade, _ := in.upgrade()
	final.Done = func(in Input) bool {
		now, _ := byKey(in.Harvester.Upgrades, upgrade.Key())
		return slices.ContainsFunc(now.Hosts, func(h inspect.HostUpgrade) bool {
			return h.Name == host && slices.Contains([]string{"Post-draining", "Waiting Reboot", "Succeeded"}, h.State)
		})
	}
	return plan
}
