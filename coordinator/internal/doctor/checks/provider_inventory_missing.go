package checks

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ProviderInventoryMissing is raised when clusterctl has no record of a provider, so that a move fails.
const ProviderInventoryMissing finding.Code = "ProviderInventoryMissing"

func providerInventoryMissing() Check {
	return Check{
		Code: ProviderInventoryMissing, Fixable: true, Needs: []string{inventory},
		Uses: []string{coreProviders, infraProviders, deployments, survey.MoveTarget},
		Look: func(in Input) []Suspect {
			return slices.Concat(
				gather(in.Inventory, in.missingOnTarget), gather(in.Operated, in.unrecordedOperated), gather(in.providers(), in.unrecordedDeployment))
		},
	}
}

// providers are the Deployments of Cluster API providers.
func (in Input) providers() []survey.Deployment {
	return slices.DeleteFunc(slices.Clone(in.Deployments), func(d survey.Deployment) bool { return d.Labels[survey.LabelProvider] == "" })
}

// missingOnTarget makes clusterctl's own comparison.
func (in Input) missingOnTarget(record survey.InventoryRecord) *Suspect {
	if in.Target == nil {
		return nil
	}
	theirs := "the target has no such record"
	for _, other := range in.Target.Inventory {
		if other.ProviderName != record.ProviderName || other.Type != record.Type {
			continue
		}
		wanted, errWanted := version.ParseSemantic(record.Version)
		have, errHave := version.ParseSemantic(other.Version)
		if errWanted == nil && errHave == nil && have.AtLeast(wanted) {
			return nil
		}
		theirs = "the target has " + other.Version
	}
	return &Suspect{
		Subject: record.Name, Summary: "`clusterctl move` will refuse, as the target's inventory lacks this provider at this version or later",
		Facts:  []Fact{fact("Provider "+record.Key(), "%s %s is at %s; %s", record.Type, record.ProviderName, record.Version, theirs)},
		Plan:   refuse("the record is missing on the move's target, not here"),
		Remedy: "Install or upgrade the provider on the target. If the operator runs it there, run `furrow doctor --fix ProviderInventoryMissing` on the target.",
	}
}

const unrecorded = "clusterctl has no record of the provider, so a move to this cluster fails with \"provider not found\""

func (in Input) unrecordedOperated(p survey.OperatedProvider) *Suspect {
	recorded := slices.ContainsFunc(in.Inventory, func(r survey.InventoryRecord) bool { return r.ProviderName == p.Name && r.Type == p.Kind })
	if recorded || p.Status.InstalledVersion == "" {
		return nil
	}
	record := survey.Object{Namespace: p.Namespace, Name: p.Label()}
	plan := Plan{Changes: []Change{{
		Resource: inventory, Object: record, Expect: "the inventory has " + record.Name,
		Done: func(in Input) bool {
			_, found := byKey(in.Inventory, record.Key())
			return found
		},
		Create: fmt.Sprintf(`{"apiVersion":"clusterctl.cluster.x-k8s.io/v1alpha3","kind":"Provider","metadata":{"name":%[1]q,"labels":`+
			`{"clusterctl.cluster.x-k8s.io":"","clusterctl.cluster.x-k8s.io/core":"inventory","cluster.x-k8s.io/provider":%[1]q}},`+
			`"providerName":%q,"type":%q,"version":%q}`, record.Name, p.Name, p.Kind, p.Status.InstalledVersion),
	}}}
	if !in.Groups["clusterctl.cluster.x-k8s.io"] {
		plan = refuse("the inventory's CRD is not installed")
	}
	return &Suspect{
		Severity: finding.Warning, Subject: record.Name, Summary: unrecorded, Plan: plan,
		Facts:  []Fact{fact(p.Kind+" "+p.Key(), "the operator installed %s, and writes no inventory", p.Status.InstalledVersion)},
		Remedy: plan.remedy(ProviderInventoryMissing, "create the record", "Apply the CRD providers.clusterctl.cluster.x-k8s.io, and run this again."),
	}
}

// unrecordedDeployment leaves out the providers that Rancher and Harvester run for themselves.
func (in Input) unrecordedDeployment(d survey.Deployment) *Suspect {
	label := d.Labels[survey.LabelProvider]
	recorded := slices.ContainsFunc(in.Inventory, func(r survey.InventoryRecord) bool { return r.Name == label || r.Namespace == d.Namespace })
	operated := slices.ContainsFunc(in.Operated, func(p survey.OperatedProvider) bool { return p.Label() == label })
	if recorded || operated || strings.HasPrefix(d.Namespace, "cattle-") {
		return nil
	}
	return &Suspect{
		Severity: finding.Warning, Subject: label, Summary: unrecorded, Plan: refuse("the provider's version is not recorded anywhere"),
		Facts:  []Fact{fact("Deployment "+d.Key(), "it runs provider %s", label)},
		Remedy: "Before moving clusters here, create a clusterctl Provider named " + label + " with its providerName, type and version.",
	}
}
