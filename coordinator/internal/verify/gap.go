package verify

import (
	"context"
	"sync"
	"time"
)

// probeGap is how often the VIP is asked during a failover, and so the least gap that can be measured.
const probeGap = 100 * time.Millisecond

// longestSilence probes while during runs, and returns the longest time without an answer. The probe
// must have answered just before during and again just before its end. Probes do not wait for each
// other, since one that is lost would hide the moment at which answers return.
func longestSilence(ctx context.Context, probe func(context.Context) error, during func() error) (time.Duration, error) {
	var (
		mu      sync.Mutex
		last    = time.Now()
		longest time.Duration
		probing sync.WaitGroup
	)
	answered := func() {
		mu.Lock()
		defer mu.Unlock()
		last, longest = time.Now(), max(longest, time.Since(last))
	}
	ctx, cancel := context.WithCancel(ctx)
	probing.Go(func() {
		for again := true; again; again = sleep(ctx, probeGap) {
			probing.Go(func() {
				if probe(ctx) == nil {
					answered()
				}
			})
		}
	})
	err := during()
	answered()
	cancel()
	probing.Wait()
	return longest, err
}
