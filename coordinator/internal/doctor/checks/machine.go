package checks

import (
	"cmp"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// machineCheck makes a check of the Machines that stay in one phase. Those of a paused Cluster are not
// meant to move, and Harvester's own hosts have their own check.
func machineCheck(code finding.Code, phase string, explain func(Input, survey.Machine, *Suspect)) Check {
	return Check{
		Code: code, HoldOff: 10 * time.Minute, Uses: []string{machines},
		CausedBy: append(planeCauses(), ProviderCrashLooping, ProviderDependencyMissing),
		Look: func(in Input) []Suspect {
			return gather(in.Machines, func(m survey.Machine) *Suspect {
				cluster, _ := byKey(in.Clusters, m.ClusterKey())
				if m.Status.Phase != phase || m.Status.NodeRef.Name != "" || m.Deleting() || cluster.Spec.Paused || m.Namespace == hostsNamespace {
					return nil
				}
				s := &Suspect{
					Subject: m.Key(), Scope: m.ClusterKey(), Since: cmp.Or(m.Status.LastUpdated, m.CreatedAt),
					Facts: []Fact{fact("Machine "+m.Key(), "it is %s, in cluster %s", phase, m.Spec.ClusterName)},
				}
				explain(in, m, s)
				return s
			})
		},
	}
}

// addCondition adds the first of the named conditions as evidence, unless it is absent or true.
func (s *Suspect) addCondition(source string, conditions survey.Conditions, names ...string) {
	if c := conditions.Get(names...); c.Status != "" && c.Status != "True" {
		s.Facts = append(s.Facts, fact(source, "%s", c))
	}
}
