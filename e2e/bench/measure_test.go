//go:build bench

package bench

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

// patience ends a run that is stuck.
const patience = 15 * time.Minute

var profile = flag.String("profile", "realistic", "the lab's profile; the targets are for realistic")

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// target prints a row of the table that run.sh ends with.
func target(met bool, format string, args ...any) {
	fmt.Printf("%-7s %s (%s profile)\n", map[bool]string{true: "met", false: "MISSED"}[met], fmt.Sprintf(format, args...), *profile)
}

// percentile goes by nearest rank.
func percentile[T cmp.Ordered](values []T, p float64) T {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(p/100*float64(len(values))))-1]
}

// await returns once the condition is true, which must be before the process fails. It asks seldom, so as
// to take nothing from the run: times come from logs.
func await(b *testing.B, process *labtest.Process, what string, condition func() bool) {
	b.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(time.Second) {
		select {
		case <-process.Done():
			check(b, process.Wait().Err())
		default:
		}
		if time.Now().After(deadline) {
			b.Fatalf("after %s, still waiting for %s:\n%s%s", patience, what, process.Stdout(), process.Stderr())
		}
	}
}

// onEvery returns when the last of that many VMs first had the event, and false until all have.
func onEvery(lab *labtest.Lab, vms int, name string) (last time.Time, all bool) {
	seen := map[string]bool{}
	for _, e := range lab.Events() {
		if e.Name == name && !seen[e.Subject] {
			seen[e.Subject], last = true, e.Time
		}
	}
	return last, len(seen) == vms
}

// logWith returns the lab's log, with further events in their places.
func logWith(lab *labtest.Lab, more ...events.Event) []events.Event {
	log := append(lab.Events(), more...)
	slices.SortStableFunc(log, func(a, b events.Event) int { return a.Time.Compare(b.Time) })
	return log
}

// timeStages prints the time that Furrow adds at each stage, and returns the sum.
func timeStages(b *testing.B, log []events.Event, stages []stage) (sum time.Duration) {
	for _, s := range stages {
		took, err := s.delay(log)
		check(b, err)
		fmt.Printf("  %6.2f s  %s\n", took.Seconds(), s.name)
		sum += took
	}
	return sum
}
