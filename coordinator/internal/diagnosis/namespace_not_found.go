package diagnosis

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// NamespaceNotFound is raised when the VMs' namespace does not exist.
const NamespaceNotFound finding.Code = "NamespaceNotFound"

func namespaceNotFound() Rule {
	return Rule{Code: NamespaceNotFound, Check: func(in Input) []Suspicion {
		check, namespace := in.check(), in.Spec.ProviderConfig.Harvester.Namespace
		if !check.NamespaceMissing {
			return nil
		}
		return []Suspicion{{Finding: finding.Finding{
			Severity: finding.Blocker, Subject: namespace, Summary: fmt.Sprintf("Harvester has no namespace %s", namespace),
			Evidence: []finding.Evidence{finding.Seen(sourceHarvester, check.CheckedAt, "the namespace was not found")},
			Remedy:   "Create it, or correct providerConfig.harvester.namespace.",
		}}}
	}}
}
