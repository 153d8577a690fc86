package diagnosis

import (
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// VIPUnclaimed is raised when no node holds the VIP.
const VIPUnclaimed finding.Code = "VIPUnclaimed"

func vipUnclaimed() Rule {
	// A failover takes kube-vip's lease of 15 seconds, and longer if etcd must first elect a leader.
	return Rule{
		Code: VIPUnclaimed, HoldOff: 30 * time.Second,
		CausedBy: []finding.Code{VIPConflict, NodeDown, NodeIsolated, AddressChanged, EtcdMemberStuck, EtcdSplit, MTUMismatch},
		Check: func(in Input) []Suspicion {
			vip, pods := in.Spec.Network.VIP, in.podsOf(addons.KubeVIP)
			if !vip.IsValid() || len(in.claimants) > 0 || !holderHadItsChance(in, pods) {
				return nil
			}
			evidence := in.unanswered(vip)
			if !slices.ContainsFunc(in.ControlPlanes(), func(n situation.Node) bool { return !n.Configured() }) {
				evidence = []finding.Evidence{finding.Seen("control planes", in.Now, "none has %s on a link", vip)}
			}
			if len(evidence) == 0 {
				return nil
			}
			why, remedy := whyUnclaimed(in, pods)
			return []Suspicion{{Finding: finding.Finding{
				Severity: finding.Blocker, Subject: vip.String(), Summary: "no node holds the VIP: " + why, Remedy: remedy,
				Evidence:     slices.Concat(evidence, []finding.Evidence{in.vipLease()}, in.podEvidence(pods)),
				WaitingHelps: !in.Kubernetes.Answering || in.talosHoldsVIP(),
			}}}
		},
	}
}

// holderHadItsChance is false while kube-vip, or for Talos's VIP etcd, is still on its way, or another rule says why
// it never came.
func holderHadItsChance(in Input, pods []snapshot.Pod) bool {
	if in.talosHoldsVIP() {
		return in.Record.Done(steps.Etcd.Name())
	}
	if slices.ContainsFunc(pods, func(p snapshot.Pod) bool { return p.Ready || p.Restarts > 0 || failsToStart(p) }) {
		return true
	}
	refused := slices.ContainsFunc(in.refusals(), func(r refusal) bool { return r.owner == addons.KubeVIP })
	return in.Record.Done(steps.VIP.Name()) && !refused && !slices.ContainsFunc(pods, failsToPull)
}

func whyUnclaimed(in Input, pods []snapshot.Pod) (why, remedy string) {
	const logs = "`kubectl --server https://CONTROL-PLANE:6443 -n kube-system logs ds/kube-vip`"
	switch {
	case in.talosHoldsVIP():
		return "no control plane has won Talos's election for it, which needs a healthy etcd and a running kubelet",
			"After a holder crashes, wait a minute for its lease to end. Otherwise look at `talosctl etcd status`, " +
				"and for \"vip\" in `talosctl logs controller-runtime`."
	case !in.Kubernetes.Answering:
		return "no Kubernetes API answers, and kube-vip needs one for its lease",
			"After a reboot, wait. Otherwise look at etcd and the API server: `talosctl etcd status` and `talosctl containers -k`."
	case len(pods) == 0:
		return "kube-vip has no pod", "Restore the DaemonSet kube-system/kube-vip, through a control plane's own address."
	case !slices.ContainsFunc(pods, func(p snapshot.Pod) bool { return p.Ready }):
		return "kube-vip does not stay up", "Fix what its log names: " + logs + "."
	}
	return "kube-vip runs, but does not claim it",
		"Its log says whether it cannot get its lease or cannot use the link: " + logs + ". A slow etcd disk costs it the lease."
}
