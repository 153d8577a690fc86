package diagnosis

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// NetworkNotFound is raised when the VM network does not exist.
const NetworkNotFound finding.Code = "NetworkNotFound"

func networkNotFound() Rule {
	return Rule{Code: NetworkNotFound, Check: func(in Input) []Suspicion {
		check, name := in.check(), in.Spec.ProviderConfig.Harvester.NetworkName
		if !check.Network.Known || check.Network.Found {
			return nil
		}
		return []Suspicion{{Finding: finding.Finding{
			Severity: finding.Blocker, Subject: name,
			Summary:  fmt.Sprintf("Harvester has no VM network %s; %s", name, nearest(check.Network.Nearest)),
			Evidence: []finding.Evidence{finding.Seen(sourceHarvester, check.CheckedAt, "no network attachment definition has that name")},
			Remedy:   "Set providerConfig.harvester.networkName to an existing network, written namespace/name.",
		}}}
	}}
}
