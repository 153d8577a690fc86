package kube

import (
	"context"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

const (
	vipWorkload = "kube-system/kube-vip"
	// vipLogInterval is more than two of kube-vip's renewals.
	vipLogInterval = 5 * time.Second
)

// vipWatch follows kube-vip's lease. A kube-vip that cannot get the lease stays ready, and says why
// only in its log, so the logs are read for as long as nobody renews it.
type vipWatch struct {
	holders table[string]
	renewed atomic.Bool
	// logs is keyed like the pods.
	logs table[[]string]
}

func (v *vipWatch) summariseLease(lease *coordinationv1.Lease) (string, bool) {
	v.renewed.Store(true)
	return ptr.Deref(lease.Spec.HolderIdentity, ""), true
}

// followLogs returns when ctx ends.
func (v *vipWatch) followLogs(ctx context.Context, from *crashLogs, pods *table[pod]) error {
	for sleep(ctx, vipLogInterval) {
		wanted := map[string][]string{}
		if !v.renewed.Swap(false) {
			for key, p := range pods.clone() {
				if p.Workload == vipWorkload && p.Ready {
					wanted[key] = from.tail(ctx, p.Pod, "", false)
				}
			}
		}
		for key := range v.logs.clone() {
			if _, still := wanted[key]; !still {
				wanted[key] = nil
			}
		}
		for key, lines := range wanted {
			if v.logs.set(key, lines, lines != nil) {
				from.changed()
			}
		}
	}
	return ctx.Err()
}

// attach gives the logs to the pods that have none of a crash.
func (v *vipWatch) attach(pods []snapshot.Pod) []snapshot.Pod {
	logs := v.logs.clone()
	for i, p := range pods {
		if p.LastLog == nil {
			pods[i].LastLog = logs[p.Namespace+"/"+p.Name]
		}
	}
	return pods
}
