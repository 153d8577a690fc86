package checks

import (
	"fmt"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ProviderCrashLooping is raised when a Cluster API provider's controller keeps ending.
const ProviderCrashLooping finding.Code = "ProviderCrashLooping"

func providerCrashLooping() Check {
	return Check{Code: ProviderCrashLooping, Uses: []string{deployments, pods}, Look: func(in Input) []Suspect {
		return gather(in.providers(), func(d survey.Deployment) *Suspect {
			pods := in.PodsOf(d)
			i := slices.IndexFunc(pods, func(p survey.Pod) bool { return p.Crashing })
			if group, _ := in.missingAPI(d); i < 0 || group != "" {
				return nil
			}
			s := &Suspect{
				Subject: d.Key(), Scope: providerScope(d), Facts: in.workloadFacts(d),
				Summary: "provider " + d.Labels[survey.LabelProvider] + " keeps crashing, so its objects are not reconciled",
				Remedy:  fmt.Sprintf("Read `kubectl logs --previous -n %s %s`. Check the provider's credentials Secret, which a move does not carry.", d.Namespace, pods[i].Name),
			}
			if d.Status.ReadyReplicas > 0 {
				s.Severity, s.Summary = finding.Warning, "one pod of provider "+d.Labels[survey.LabelProvider]+" keeps crashing"
			}
			log := pods[i].Log
			for _, line := range log[max(0, len(log)-3):] {
				s.Facts = append(s.Facts, fact("the log of "+pods[i].Key(), "%s", line))
			}
			return s
		})
	}}
}
