package system

import (
	"hash/fnv"
	"math/rand/v2"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
)

// Timing holds the waits that differ between the lab's profiles.
type Timing struct {
	// Fast also cuts short the back-offs of Kubernetes' own programs.
	Fast bool

	// Assumed, and seeded by the VM's name.
	Boot, PortGap, Shutdown time.Duration

	// Talos's own, or shorter.
	Retry, Restart, PullRetry               time.Duration
	StaticPodPoll, StaticPodStatus          time.Duration
	EtcdJoin, EtcdPromote                   time.Duration
	EtcdFirstCheck, EtcdCheck, EtcdRecovery time.Duration
}

func timingOf(vm machine.Machine) Timing {
	if vm.Lab.Profile != "realistic" {
		const soon = 500 * time.Millisecond
		return Timing{
			Fast: true, PortGap: 300 * time.Millisecond,
			Retry: soon, Restart: 2 * time.Second, PullRetry: time.Second,
			StaticPodPoll: time.Second, StaticPodStatus: 3 * time.Second,
			EtcdJoin: soon, EtcdPromote: soon, EtcdCheck: 5 * time.Second, EtcdRecovery: 250 * time.Millisecond,
		}
	}
	seed := fnv.New64a()
	seed.Write([]byte(vm.Name))
	random := rand.New(rand.NewPCG(seed.Sum64(), 0))
	between := func(low, high float64) time.Duration {
		return time.Duration((low + random.Float64()*(high-low)) * float64(time.Second))
	}
	return Timing{
		Boot: between(12, 24), PortGap: between(2, 4), Shutdown: between(5, 10),
		Retry: time.Second, Restart: 5 * time.Second, PullRetry: 5 * time.Second,
		StaticPodPoll: 20 * time.Second, StaticPodStatus: 15 * time.Second,
		EtcdJoin: 3 * time.Second, EtcdPromote: 15 * time.Second,
		EtcdFirstCheck: 5 * time.Second, EtcdCheck: 20 * time.Second, EtcdRecovery: 20 * time.Second,
	}
}
