package bench

import (
	"slices"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/events"
)

// heartbeat is how often Furrow reads one resource of each node, to learn that it still answers.
const heartbeat = 3 * time.Second

// traffic is what Harvester and the nodes were asked over some time.
type traffic struct {
	writes, polls int
	// requests counts all, by source and name.
	requests map[string]int
}

// trafficIn takes for a poll each read of Harvester, and each of a Talos resource beyond the heartbeats.
// All of those can be watched.
func trafficIn(log []events.Event, from time.Time, window time.Duration) traffic {
	t, reads := traffic{requests: map[string]int{}}, map[string]int{}
	for _, e := range log {
		if e.Kind != events.Request || e.Time.Before(from) || e.Time.After(from.Add(window)) || e.Source != "harvester" && e.Source != "talos" {
			continue
		}
		t.requests[e.Source+" "+e.Name]++
		switch {
		case slices.Contains([]string{"get", "list", "cosi.List"}, e.Name):
			t.polls++
		case e.Name == "cosi.Get":
			if reads[e.Subject]++; reads[e.Subject] > int(window/heartbeat)+1 {
				t.polls++
			}
		case e.Source == "harvester" && e.Name != "watch":
			t.writes++
		}
	}
	return t
}
