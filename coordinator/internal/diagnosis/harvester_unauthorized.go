package diagnosis

import (
	"fmt"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester"
)

// HarvesterUnauthorized is raised when Harvester rejects the credentials, or they lack a right.
const HarvesterUnauthorized finding.Code = "HarvesterUnauthorized"

func unauthorized(failure *harvester.Failure) bool {
	return failure.Kind == harvester.FailureTokenRejected || failure.Kind == harvester.FailureRightMissing
}

func harvesterUnauthorized() Rule {
	return Rule{Code: HarvesterUnauthorized, HoldOff: 2 * time.Second, Check: func(in Input) []Suspicion {
		f := finding.Finding{
			Severity: finding.Blocker, Subject: in.Spec.ProviderConfig.Harvester.Namespace,
			Remedy: "Grant it to the kubeconfig's user; docs/security.md has a role with all that Furrow needs.",
		}
		if check := in.Preflight; check != nil && len(check.MissingRights) > 0 {
			var rights []string
			for _, right := range check.MissingRights {
				rights = append(rights, right.Verb+" "+right.Resource)
				f.Evidence = append(f.Evidence, finding.Seen(sourceHarvester, check.CheckedAt,
					"may not %s %s in namespace %s", right.Verb, right.Resource, right.Namespace))
			}
			f.Summary = "the credentials may not " + strings.Join(rights, ", ")
			return []Suspicion{{Finding: f, Certain: true}}
		}
		failure := in.harvesterFailure()
		if failure == nil || !unauthorized(failure) {
			return nil
		}
		f.Summary = fmt.Sprintf("the credentials may not %s %s", failure.Verb, failure.Resource)
		f.Evidence = []finding.Evidence{finding.Seen(sourceHarvester, failure.Since, "%s", failure.Message)}
		if failure.Kind == harvester.FailureTokenRejected {
			f.Summary = fmt.Sprintf("Harvester no longer accepts the credentials (to %s %s); no VM is taken for gone", failure.Verb, failure.Resource)
			f.Remedy = "Download a new kubeconfig to " + in.Spec.ProviderConfig.Harvester.KubeconfigPath + ", and run `furrow up` again."
		}
		return []Suspicion{{Finding: f}}
	}}
}
