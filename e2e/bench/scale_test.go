//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

const mostGrowth = 1.3

// BenchmarkScale times how long 30 VMs take to get their configs, against 3.
func BenchmarkScale(b *testing.B) {
	var few, many float64
	b.Run("3", func(b *testing.B) { few = secondsToConfigure(b, 3) })
	b.Run("30", func(b *testing.B) { many = secondsToConfigure(b, 30) })
	if few > 0 && many > 0 {
		target(many <= mostGrowth*few, "every node configured: 30 VMs in %.1f s, %.2f times the %.1f s of 3; target at most %.1f", many, many/few, few, mostGrowth)
	}
}

// secondsToConfigure withholds kubelet's image at either size, as one machine cannot run thirty kubelets.
func secondsToConfigure(b *testing.B, vms int) float64 {
	lab := labtest.Start(b, labtest.Options{Profile: *profile, Faults: []string{"pull-hangs=ghcr.io/siderolabs/kubelet"}})
	cluster := operator.New(b, lab, operator.Example(b, "ha"), fmt.Sprintf("cluster.workers: {replicas: %d, cpu: 2, memoryMB: 2048, diskGB: 20}", vms-3))
	began := time.Now()
	run := cluster.Up()
	var configured time.Time
	await(b, run.Process, "every config", func() (all bool) {
		configured, all = onEvery(lab, vms, "config-applied")
		return all
	})
	addressed, _ := onEvery(lab, vms, "vm-addresses")
	timeStages(b, logWith(lab, events.Event{Time: began, Name: runBegan}), provisioning(nodesOf(cluster, vms-3)))
	fmt.Printf("%d VMs: all have addresses after %.1f s, and configs after %.1f s\n", vms, addressed.Sub(began).Seconds(), configured.Sub(began).Seconds())
	return configured.Sub(began).Seconds()
}
