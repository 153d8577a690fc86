package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// ChangeRefused is raised for an edit of the custom resource that cannot be carried out.
const ChangeRefused finding.Code = "ChangeRefused"

func changeRefused() Rule {
	return Rule{Code: ChangeRefused, Check: func(in Input) []Suspicion {
		if in.Local.RefusedChange == "" {
			return nil
		}
		return []Suspicion{{Finding: finding.Finding{
			Severity: finding.Warning, Subject: in.Record.Name(),
			Summary:  "the FurrowCluster resource asks for a change that was refused; the cluster keeps its last accepted spec",
			Evidence: []finding.Evidence{finding.Seen("coordinator", in.Now, "%s", in.Local.RefusedChange)},
			Remedy:   "Undo the edit, or run `furrow up` with the cluster file as it was.",
		}}}
	}}
}
