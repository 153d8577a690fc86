package checks

import (
	"cmp"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// planeHoldOff covers the start of a hosted control plane, and of what it depends on.
const planeHoldOff = 3 * time.Minute

// tenantScope is the namespace/name that a tenant's control plane and its Cluster API Cluster share.
func tenantScope(t survey.Tenant) string {
	return cmp.Or(t.Status.TenantNamespace, t.Namespace) + "/" + t.Name
}

func phaseSince(t survey.Tenant) time.Time { return cmp.Or(t.Status.LastTransitionTime, t.CreatedAt) }

func tenantFact(t survey.Tenant) Fact {
	return fact("TenantCluster "+t.Key(), "its phase is %s", cmp.Or(t.Status.Phase, "not set"))
}

// waitingPlanes are the control planes that should serve and do not.
func (in Input) waitingPlanes() []survey.ControlPlane {
	return slices.DeleteFunc(slices.Clone(in.ControlPlanes), func(c survey.ControlPlane) bool {
		return c.Deleting() || !slices.Contains([]string{"Provisioning", "NotReady", "Unknown"}, c.State())
	})
}

func planeFact(c survey.ControlPlane) Fact {
	return fact("TenantControlPlane "+c.Key(), "it is %s", c.State())
}

// planeCauses are what keeps a control plane from serving, and so every later step from starting.
func planeCauses() []finding.Code {
	return []finding.Code{DataStoreUnavailable, CertificateNotReady, ControlPlaneLacksResources, ControlPlaneNoAddress}
}

// tenantCauses are all that can keep a tenant from Ready.
func tenantCauses() []finding.Code {
	return append(planeCauses(), BootstrapDataMissing, MachineNotProvisioned, MachineNotJoined,
		ChartUnavailable, ValuesInvalid, TenantPoolMissing, TenantAddonFailed)
}

// addonFault is the kind of an addon's failure.
type addonFault int

const (
	otherFault addonFault = iota
	chartFault
	valuesFault
	timeoutFault
)

// classify goes by Helm's words, which are all that Butler records.
func classify(message string) addonFault {
	switch {
	case mentions(message, "don't meet the specifications", "execution error", "parse error", "template:", "error converting yaml",
		"error validating", "failed parsing --set", "invalid value"):
		return valuesFault
	case mentions(message, "not a valid chart repository", "failed to fetch", "failed to download", "no chart version found",
		"no chart name found", "addondefinition", "repo add", `"fetchreference"`),
		mentions(message, "chart", "repo ") && mentions(message, "not found"):
		return chartFault
	case mentions(message, "timed out waiting", "context deadline exceeded"):
		return timeoutFault
	}
	return otherFault
}

// addonFailures returns the failed TenantAddons, and the tenants whose built-in addons failed, whose
// fault is of this kind. The caller supplies the summary and remedy.
func (in Input) addonFailures(fault addonFault) []Suspect {
	builtIn := gather(in.Tenants, func(t survey.Tenant) *Suspect {
		c := t.Status.Conditions.Get("AddonsReady")
		if c.Status != "False" || !mentions(c.Reason, "fail") || classify(c.Message) != fault || t.Deleting() {
			return nil
		}
		return &Suspect{Subject: t.Key(), Scope: tenantScope(t), Facts: []Fact{tenantFact(t), fact("TenantCluster "+t.Key(), "%s", c)}}
	})
	return append(builtIn, gather(in.TenantAddons, func(a survey.TenantAddon) *Suspect {
		message := cmp.Or(a.Status.Message, a.Status.Conditions.Get("Installed", "Ready").Message)
		if (a.Status.Phase != "Failed" && a.Status.Phase != "Degraded") || classify(message) != fault || a.Deleting() {
			return nil
		}
		s := &Suspect{Subject: a.Key(), Scope: a.Key(), Facts: []Fact{fact("TenantAddon "+a.Key(), "it is %s: %s", a.Status.Phase, message)}}
		if tenant, ok := byKey(in.Tenants, a.Spec.ClusterRef.From(a.Object)); ok {
			s.Scope = tenantScope(tenant)
		}
		if definition, ok := byKey(in.Definitions, a.Spec.Addon); ok {
			chart := definition.Spec.Chart
			s.Facts = append(s.Facts, fact("AddonDefinition "+definition.Name, "chart %s %s comes from %s", chart.Name, a.Spec.Version, chart.Repository))
		}
		return s
	})...)
}

func explained(suspects []Suspect, summary, remedy string) []Suspect {
	for i := range suspects {
		suspects[i].Summary, suspects[i].Remedy = summary, remedy
	}
	return suspects
}
