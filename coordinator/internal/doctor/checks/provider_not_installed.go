package checks

import (
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ProviderNotInstalled is raised when the Cluster API Operator cannot install a provider.
const ProviderNotInstalled finding.Code = "ProviderNotInstalled"

func providerNotInstalled() Check {
	return Check{Code: ProviderNotInstalled, HoldOff: 5 * time.Minute, Uses: []string{coreProviders, infraProviders}, Look: func(in Input) []Suspect {
		return gather(in.Operated, func(p survey.OperatedProvider) *Suspect {
			for _, name := range []string{"PreflightCheckPassed", "ProviderInstalled"} {
				if c := p.Status.Conditions.Get(name); c.Status == "False" {
					return &Suspect{
						Subject: p.Label(), Since: c.Since, Summary: "the operator cannot install the provider",
						Facts:  []Fact{fact(p.Kind+" "+p.Key(), "%s", c)},
						Remedy: "Supply what the condition names: the core provider, the Secret of variables, or a reachable source for the components.",
					}
				}
			}
			return nil
		})
	}}
}
