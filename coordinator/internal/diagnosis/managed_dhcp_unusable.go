package diagnosis

import "github.com/furrow-dev/furrow/coordinator/internal/finding"

// ManagedDHCPUnusable is raised when Harvester's own DHCP service could not serve the new VMs, or
// could lease an address that the cluster keeps for itself.
const ManagedDHCPUnusable finding.Code = "ManagedDHCPUnusable"

func managedDHCPUnusable() Rule {
	return Rule{Code: ManagedDHCPUnusable, Check: func(in Input) []Suspicion {
		check := in.check()
		problem, remedy := in.DHCPProblem(check.DHCP)
		if problem == "" {
			return nil
		}
		return []Suspicion{{Finding: finding.Finding{
			Severity: finding.Blocker, Subject: check.Network.Name, Remedy: remedy,
			Summary:  "network.addressing is managed-dhcp, but " + problem,
			Evidence: []finding.Evidence{finding.Seen(sourceHarvester, check.CheckedAt, "%s", problem)},
		}}}
	}}
}
