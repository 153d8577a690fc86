package diagnosis

import (
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// PreflightIncomplete is raised for optional checks that the credentials do not allow.
const PreflightIncomplete finding.Code = "PreflightIncomplete"

func preflightIncomplete() Rule {
	return Rule{Code: PreflightIncomplete, Check: func(in Input) []Suspicion {
		check := in.check()
		if len(check.NotChecked) == 0 {
			return nil
		}
		f := finding.Finding{
			Severity: finding.Warning, Subject: in.Record.Name(),
			Remedy: "None is needed. To have them checked, grant the optional rights in docs/security.md.",
		}
		var names []string
		for _, skipped := range check.NotChecked {
			names = append(names, skipped.Check)
			f.Evidence = append(f.Evidence, finding.Seen(sourceHarvester, check.CheckedAt, "%s: %s", skipped.Check, skipped.Reason))
		}
		f.Summary = "not checked: " + strings.Join(names, ", ")
		return []Suspicion{{Finding: f}}
	}}
}
