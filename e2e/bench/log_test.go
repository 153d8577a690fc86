package bench

import (
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/events"
)

func at(ms int) time.Time { return time.UnixMilli(int64(ms)) }

func TestAStageTakesItsSlowestLink(t *testing.T) {
	log := []events.Event{
		{Time: at(0), Name: runBegan},
		{Time: at(10), Name: "create", Subject: "virtualmachines/a", Detail: "201 dry-run"},
		{Time: at(300), Name: "create", Subject: "virtualmachines/a"},
		{Time: at(400), Name: "create", Subject: "virtualmachines/b"},
		{Time: at(1000), Name: "maintenance", Subject: "a"},
		{Time: at(1100), Name: "vm-addresses", Subject: "b", Detail: "10.40.0.101"},
		{Time: at(2000), Name: "vm-addresses", Subject: "a", Detail: "10.40.0.100"},
		{Time: at(2070), Name: "ApplyConfiguration", Subject: "a"},
		{Time: at(3000), Name: "maintenance", Subject: "b"},
		{Time: at(3020), Name: "ApplyConfiguration", Subject: "b"},
		{Time: at(9000), Name: "ApplyConfiguration", Subject: "a"},
	}
	stages := criticalPath([]string{"a", "b"})
	for i, want := range []time.Duration{400 * time.Millisecond, 70 * time.Millisecond} {
		if got, err := stages[i].delay(log); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", stages[i].name, got, err, want)
		}
	}
	if _, err := stages[2].delay(log); err == nil {
		t.Error("a stage whose request never came was timed")
	}
	if _, err := reactions(log, nil, ""); err == nil {
		t.Error("reactions that never came were timed")
	}
}

func TestTrafficTellsPollsFromHeartbeats(t *testing.T) {
	request := func(ms int, source, name string) events.Event {
		return events.Event{Time: at(ms), Kind: events.Request, Source: source, Name: name, Subject: "a"}
	}
	log := []events.Event{request(0, "harvester", "create"), request(1000, "harvester", "watch"), request(1000, "talos", "cosi.Get"), request(4000, "talos", "cosi.Get")}
	if got := trafficIn(log, at(1000), heartbeat); got.writes+got.polls != 0 {
		t.Errorf("at rest: %+v", got)
	}
	log = append(log, request(2000, "harvester", "update"), request(2000, "harvester", "list"), request(2000, "talos", "cosi.Get"))
	if got := trafficIn(log, at(1000), heartbeat); got.writes != 1 || got.polls != 2 {
		t.Errorf("got %+v, want one write and two polls", got)
	}
}
