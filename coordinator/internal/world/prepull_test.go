package world

import (
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

func TestAnInstalledAddonIsPulledAheadOnlyForANodeThatHasNotRegistered(t *testing.T) {
	graph := steps.Graph{Addons: []addons.Addon{{Name: addons.Cilium}}}
	s := &situation.Situation{Record: record.Record{Steps: map[string]record.Step{addons.Cilium: {FinishedAt: time.Now()}}}}
	for registered, want := range map[bool]int{false: 1, true: 0} {
		if got := awaited(s, graph, situation.Node{Registered: registered}); len(got) != want {
			t.Errorf("registered %t: %d addons, want %d", registered, len(got), want)
		}
	}
}

func TestAnAddonsWaveFollowsThoseOfAllThatItNeeds(t *testing.T) {
	got := depths([]addons.Addon{{Name: "a"}, {Name: "b", DependsOn: []string{"a"}}, {Name: "c", DependsOn: []string{"b", "a"}}, {Name: "d", DependsOn: []string{"a"}}})
	if got["a"] != 0 || got["b"] != 1 || got["c"] != 2 || got["d"] != 1 {
		t.Errorf("waves: %v", got)
	}
}
