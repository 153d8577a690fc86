package diagnosis

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
)

func addressRules() []Rule {
	return []Rule{
		vipWrongSubnet(),
		vipConflict(),
	}
}

func strangerEvidence(strangers []situation.Stranger) []finding.Evidence {
	evidence := make([]finding.Evidence, len(strangers))
	for i, stranger := range strangers {
		evidence[i] = finding.Seen("agent of "+stranger.SeenBy, stranger.SeenAt,
			"%s answers ARP for %s, and no node of this cluster has that MAC", stranger.MAC, stranger.Address)
	}
	return evidence
}
