package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// GratuitousARPFiltered is raised when nodes do not hear the VIP announced. It is a warning, since
// ordinary ARP finds the VIP until it moves.
const GratuitousARPFiltered finding.Code = "GratuitousARPFiltered"

// announcementGap is more than two of kube-vip's announcements, which are three seconds apart.
const announcementGap = 7 * time.Second

func gratuitousARPFiltered() Rule {
	return Rule{
		Code: GratuitousARPFiltered, HoldOff: 4 * time.Second, CausedBy: []finding.Code{VIPConflict, NodeIsolated},
		Check: func(in Input) []Suspicion {
			holders := in.claimants
			// Talos announces its VIP only as it takes it, so silence proves nothing.
			if len(holders) != 1 || in.talosHoldsVIP() {
				return nil
			}
			missed, evidence, heardBy := in.announcementsOf(holders[0])
			if len(missed) == 0 {
				return nil
			}
			summary := fmt.Sprintf("%s's announcements of the VIP do not reach %s, so after a failover the old holder would still get the traffic",
				holders[0], strings.Join(missed, ", "))
			if heardBy == "" {
				summary += "; no node hears them, so it is open whether the network drops them or kube-vip sends none"
			} else {
				evidence = append(evidence, finding.Seen("agent of "+heardBy, in.Node(heardBy).Agent.ReportedAt, "%s does hear them", heardBy))
			}
			return []Suspicion{{Finding: finding.Finding{
				Severity: finding.Warning, Subject: in.Spec.Network.VIP.String(), Summary: summary, Evidence: evidence,
				Remedy: "Allow gratuitous ARP on the VLAN: look for ARP inspection or ARP suppression on the switch ports of Harvester's hosts.",
			}}}
		},
	}
}

// announcementsOf sorts the nodes that the holder's ordinary ARP replies reach by whether its
// announcements do too.
func (in Input) announcementsOf(holder string) (missed []string, evidence []finding.Evidence, heardBy string) {
	vip, mac := in.Spec.Network.VIP, in.Node(holder).Record.MAC
	for _, node := range in.Nodes {
		probe, _ := node.Agent.Report.Probed(vip)
		if !node.Agent.Connected || !slices.Contains(probe.MACs, mac) || probe.ListeningSince.IsZero() {
			continue
		}
		last := probe.ListeningSince
		if probe.AnnouncedBy != "" {
			last = probe.AnnouncedAt
		}
		if node.Agent.ReportedAt.Sub(last) > announcementGap {
			missed = append(missed, node.Name)
			evidence = append(evidence, finding.Seen("agent of "+node.Name, node.Agent.ReportedAt,
				"%s answers ARP for %s, but no gratuitous ARP has come since %s", mac, vip, last.UTC().Format("15:04:05 MST")))
		} else if probe.AnnouncedBy == mac {
			heardBy = node.Name
		}
	}
	return missed, firstFew(evidence), heardBy
}
