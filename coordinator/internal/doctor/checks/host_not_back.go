package checks

import (
	"cmp"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester/inspect"
)

// HostNotBack is raised when a host does not return from its upgrade's reboot.
const HostNotBack finding.Code = "HostNotBack"

func hostNotBack() Check {
	return Check{Code: HostNotBack, HoldOff: 20 * time.Minute, Uses: []string{upgrades, jobs, nodes}, Look: func(in Input) []Suspect {
		return gather(in.hostsIn("Waiting Reboot"), func(host inspect.HostUpgrade) *Suspect {
			node, known := byKey(in.Nodes, host.Name)
			s := &Suspect{
				Subject: host.Name, Since: cmp.Or(host.Since, node.Ready().Since), Facts: []Fact{in.hostFact(host)},
				Summary: "the host has not come back upgraded from its reboot",
				Remedy: "Look at its console. The known causes are a new DHCP address, a renamed NIC and a broken network script. " +
					"Do not restart the upgrade.",
			}
			if known {
				s.Facts = append(s.Facts, fact("Node "+node.Name, "%s", node.Ready()))
			}
			return s
		})
	}}
}
