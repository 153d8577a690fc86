//go:build e2e

package scenarios

import (
	"fmt"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// TestTenCleanRuns looks for blockers that a healthy run raises only now and then.
func TestTenCleanRuns(t *testing.T) {
	for seed := uint64(1); seed <= 10; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			cluster := operator.New(t, labtest.Start(t, labtest.Options{Seed: seed}), operator.Example(t, "ha"))
			began := time.Now()
			run := cluster.Up()
			run.Ready()
			t.Logf("Ready after %s", time.Since(began).Round(100*time.Millisecond))
			if shown := run.BlockersShown(); len(shown) > 0 {
				t.Errorf("a healthy run showed the blockers %v", shown)
			}
		})
	}
}
