package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
)

// EtcdSplit is raised when control planes belong to different etcd clusters.
const EtcdSplit finding.Code = "EtcdSplit"

func etcdSplit() Rule {
	return Rule{Code: EtcdSplit, HoldOff: 5 * time.Second, Check: func(in Input) []Suspicion {
		// One witness for each cluster. Lists that are merely of different ages still share a member.
		var witnesses []situation.Node
		for _, node := range in.ControlPlanes() {
			if len(etcdMembers(node)) > 0 && !slices.ContainsFunc(witnesses, func(w situation.Node) bool { return shareMember(w, node) }) {
				witnesses = append(witnesses, node)
			}
		}
		if len(witnesses) < 2 {
			return nil
		}
		f := finding.Finding{
			Severity: finding.Blocker, Subject: in.Record.Name(),
			Summary: fmt.Sprintf("%s are in different etcd clusters, so each serves a Kubernetes of its own; etcd was bootstrapped more than once", nodeNames(witnesses)),
			Remedy: fmt.Sprintf("Furrow bootstrapped only %s. On each node of the other cluster, run "+
				"`talosctl reset --graceful=false --reboot --system-labels-to-wipe EPHEMERAL`. What was written only there is lost.", in.Record.Bootstrap.Node),
		}
		for _, witness := range witnesses {
			var members []string
			for _, member := range etcdMembers(witness) {
				members = append(members, fmt.Sprintf("%s (%x)", cmp.Or(member.Hostname, "one with no name"), member.ID))
			}
			f.Evidence = append(f.Evidence, talosSays(witness, "its cluster's members are %s", strings.Join(members, ", ")))
		}
		return []Suspicion{{Finding: f}}
	}}
}

func shareMember(a, b situation.Node) bool {
	return situation.ShareMember(etcdMembers(a), etcdMembers(b))
}
