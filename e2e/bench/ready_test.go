//go:build bench

package bench

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

// The targets.
const (
	mostOfModel  = 0.65
	mostAdded    = 0.02
	mostReaction = 100 * time.Millisecond
)

var seeds = flag.Int("seeds", 3, "how many runs each side makes")

// BenchmarkReady has Furrow and the two models take turns, each in a new lab with the same seed. Furrow's
// runs also give its part of the critical path, and the first of them the steady state.
func BenchmarkReady(b *testing.B) {
	var furrow, model, polling []build
	var charts []string
	for seed := 1; seed <= *seeds; seed++ {
		side := func(name string, builds *[]build, run func(*testing.B, *labtest.Lab) build) {
			b.Run(fmt.Sprintf("%s/%d", name, seed), func(b *testing.B) {
				result := run(b, labtest.Start(b, labtest.Options{Profile: *profile, Seed: uint64(seed)}))
				fmt.Printf("%s, seed %d: Ready after %.1f s\n", name, seed, result.took.Seconds())
				if len(result.charts) == 0 || charts != nil && !slices.Equal(charts, result.charts) {
					b.Fatalf("it installed %v, and the run before it %v", result.charts, charts)
				}
				*builds, charts = append(*builds, result), result.charts
			})
		}
		side("furrow", &furrow, func(b *testing.B, lab *labtest.Lab) build { return runFurrow(b, lab, seed == 1) })
		side("butler", &model, func(b *testing.B, lab *labtest.Lab) build { return runModel(b, lab) })
		side("polling", &polling, func(b *testing.B, lab *labtest.Lab) build { return runModel(b, lab, "0.25") })
	}
	if len(furrow) == 0 {
		return
	}
	ours := medianSeconds(furrow)
	if len(model) == len(furrow) {
		theirs := medianSeconds(model)
		target(ours <= mostOfModel*theirs, "time to Ready, median of %d: %.1f s, %.2f of the model of Butler's %.1f s; target at most %.2f",
			len(furrow), ours, ours/theirs, theirs, mostOfModel)
	}
	if len(polling) == len(furrow) {
		theirs := medianSeconds(polling)
		target(ours < theirs, "time to Ready, median of %d: %.1f s, %.2f of the model with 250 ms polls' %.1f s; target ahead", len(furrow), ours, ours/theirs, theirs)
	}
	judgeAdded(furrow)
}

func medianSeconds(builds []build) float64 {
	var seconds []float64
	for _, b := range builds {
		seconds = append(seconds, b.took.Seconds())
	}
	return percentile(seconds, 50)
}

func judgeAdded(builds []build) {
	var shares []float64
	var reactions []time.Duration
	for _, b := range builds {
		shares, reactions = append(shares, b.added.Seconds()/b.took.Seconds()), append(reactions, b.reactions...)
	}
	share, slow := percentile(shares, 50), percentile(reactions, 95)
	target(share <= mostAdded, "time added on the critical path, median of %d: %.1f%% of the run; target at most %.0f%%", len(builds), 100*share, 100*mostAdded)
	target(slow < mostReaction, "watched signal to action, p95 of %d: %d ms (median %d ms); target under %d ms",
		len(reactions), slow.Milliseconds(), percentile(reactions, 50).Milliseconds(), mostReaction.Milliseconds())
}
