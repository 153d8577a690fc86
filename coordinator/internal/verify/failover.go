package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
)

// failoverTries allows for kube-vip's new pod on the same node winning the election.
const failoverTries = 5

// Failover is a measured move of the VIP.
type Failover struct {
	From string `json:"from"`
	To   string `json:"to"`
	// GapSeconds is the longest time for which the API did not answer on the VIP.
	GapSeconds float64 `json:"gapSeconds"`
}

// failoverPossible says why the cluster's shape rules a failover out.
func (r *run) failoverPossible() error {
	switch {
	case !r.spec.Network.VIP.IsValid():
		return errors.New("--failover: the cluster has no VIP. Run it without --failover")
	case r.spec.Cluster.ControlPlane.Replicas < 2:
		return errors.New("--failover: the cluster has one control plane, so the VIP has nowhere to go. Run it without --failover")
	}
	return nil
}

func (r *run) checkFailover(ctx context.Context) (string, error) {
	vip := r.spec.Network.VIP
	from, err := until(ctx, min(r.Timeout, mostPatience), r.fitToMove)
	if f, ok := errors.AsType[*failure](err); ok {
		f.cause = "refused, and the VIP was left alone: " + f.cause
	}
	for try := 0; err == nil && try < failoverTries; try++ {
		var to situation.Node
		var gap time.Duration
		gap, err = longestSilence(ctx, func(ctx context.Context) error { return r.probe(ctx, vip) }, func() (err error) {
			to, err = r.move(ctx, from)
			return err
		})
		if err != nil {
			break
		}
		if to.Name != from.Name {
			r.moved = &Failover{From: from.Name, To: to.Name, GapSeconds: gap.Round(10 * time.Millisecond).Seconds()}
		}
		from, err = until(ctx, r.Timeout, r.fitToMove)
		if f, ok := errors.AsType[*failure](err); ok {
			f.cause = "after the VIP was given up, " + f.cause
		}
		if m := r.moved; m != nil {
			return fmt.Sprintf("%s moved from %s to %s; the API was away for %.1f s", vip, m.From, m.To, m.GapSeconds), err
		}
	}
	if err != nil {
		return "", err
	}
	return "", &failure{
		"no other control plane takes the VIP", seen(byNodes, "%s gave %s up %d times, and got it back each time", from.Name, vip, failoverTries),
		"Read `kubectl -n kube-system logs -l app.kubernetes.io/name=kube-vip`: the other pods must be able to take the Lease.",
	}
}

// fitToMove returns the VIP's holder if every control plane could take the VIP and serve it.
func (r *run) fitToMove(ctx context.Context) (situation.Node, error) {
	s := r.now()
	_, usesKubeVIP := r.graph.Addon(addons.KubeVIP)
	var ill []finding.Evidence
	for _, node := range s.ControlPlanes() {
		if !node.Kube.Ready {
			ill = append(ill, seen(byKubernetes, "%s is not Ready", node.Name)...)
		} else if err := r.probe(ctx, node.Address); err != nil {
			ill = append(ill, seen(byWorkstation, "the API of %s: %v", node.Name, err)...)
		} else if pod, _ := r.kubeVIPOn(node); usesKubeVIP && !pod.Ready {
			ill = append(ill, seen(byKubernetes, "%s has no ready kube-vip", node.Name)...)
		}
	}
	if len(ill) > 0 {
		return situation.Node{}, &failure{"a control plane is not healthy", ill, r.askStatus("Mend it first.")}
	}
	return r.vipHolder(ctx)
}

// move has a node give the VIP up as it would before a shutdown, and returns the next to hold and serve it.
func (r *run) move(ctx context.Context, from situation.Node) (situation.Node, error) {
	old, usesKubeVIP := r.kubeVIPOn(from)
	var err error
	if usesKubeVIP {
		err = r.kube.Typed.CoreV1().Pods(old.Namespace).Delete(ctx, old.Name, metav1.DeleteOptions{})
	} else {
		err = r.restartKubelet(ctx, talos.Target{Address: from.Address, UUID: from.Record.UUID, MAC: from.Record.MAC, ControlPlane: true})
	}
	if err != nil {
		return from, fmt.Errorf("have %s give the VIP up: %w", from.Name, err)
	}
	return until(ctx, r.Timeout, func(ctx context.Context) (situation.Node, error) {
		// Read first: a holder that is seen after the new pod is the new pod's doing.
		pod, _ := r.kubeVIPOn(from)
		holder, err := r.vipHolder(ctx)
		if err == nil && holder.Name == from.Name && (!pod.Ready || pod.Name == old.Name) {
			err = &failure{
				from.Name + " does not give the VIP up", seen(byNodes, "%s still has it after %s", from.Name, r.Timeout),
				r.askStatus("See that its kubelet works."),
			}
		}
		if err == nil && holder.Name != from.Name {
			// The probe in vipHolder began before the move was seen, so the old holder may have answered it.
			_, err = r.vipHolder(ctx)
		}
		return holder, err
	})
}

// kubeVIPOn returns a node's kube-vip pod, if any, and whether the cluster uses kube-vip.
func (r *run) kubeVIPOn(node situation.Node) (snapshot.Pod, bool) {
	kubeVIP, planned := r.graph.Addon(addons.KubeVIP)
	pods := r.kubernetes.Load().Pods
	if i := slices.IndexFunc(pods, func(p snapshot.Pod) bool { return p.Workload == kubeVIP.Key() && p.Node == node.Name }); planned && i >= 0 {
		return pods[i], true
	}
	return snapshot.Pod{}, planned
}
