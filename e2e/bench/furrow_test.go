//go:build bench

package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

const (
	haNodes            = 5
	workstationAddress = "192.168.77.10"
)

var restWindow = flag.Duration("rest", time.Minute, "how long the cluster at rest is watched")

// build is one side's run to Ready.
type build struct {
	took time.Duration
	// charts lists the deployed releases' charts, with their versions.
	charts []string
	// added and reactions are Furrow's only.
	added     time.Duration
	reactions []time.Duration
}

func nodesOf(cluster *operator.Cluster, workers int) []string {
	nodes := []string{cluster.ControlPlane(0), cluster.ControlPlane(1), cluster.ControlPlane(2)}
	for i := range workers {
		nodes = append(nodes, cluster.Worker(i))
	}
	return nodes
}

// runFurrow times the HA example until every step before the pivot is done and every node is Ready. With
// toRest it goes on through the pivot.
func runFurrow(b *testing.B, lab *labtest.Lab, toRest bool) (result build) {
	cluster := operator.New(b, lab, operator.Example(b, "ha"))
	began := time.Now()
	run := cluster.Up()
	witness := startWitness(b, cluster)
	await(b, run.Process, "the pivot", func() bool { return strings.Contains(run.Stderr(), "] pivot: ") })
	var ready time.Time
	await(b, run.Process, "every node", func() (all bool) {
		ready, all = onEvery(lab, haNodes, "node-ready")
		return all
	})
	if pivot := cluster.Status().Step("pivot").StartedAt; pivot.After(ready) {
		ready = pivot
	}
	if said := witness.Kill().Stderr; strings.Contains(said, "panic") {
		b.Fatal(said)
	}
	result.took, result.charts = ready.Sub(began), chartsIn(b, cluster.Helm("list", "-A", "-o", "json"))

	nodes := nodesOf(cluster, haNodes-3)
	log := logWith(lab, events.Event{Time: began, Name: runBegan}, events.Event{Time: ready.Add(time.Nanosecond), Name: runReady})
	result.added = timeStages(b, log, criticalPath(nodes))
	var err error
	result.reactions, err = reactions(log, nodes, workstationAddress)
	check(b, err)
	fmt.Printf("  added in all: %.2f s; reactions: %v\n", result.added.Seconds(), result.reactions)
	if toRest {
		fmt.Printf("  Ready, pivot included: %.1f s\n", run.Ready().Step("mirrors").FinishedAt.Sub(began).Seconds())
	}
	fmt.Print(cluster.Furrow(0, "timeline", cluster.Name).Stdout)
	if toRest {
		watchRest(b, cluster)
	}
	return result
}

func chartsIn(b *testing.B, helmList string) (charts []string) {
	var releases []struct{ Chart, Status string }
	check(b, json.Unmarshal([]byte(helmList), &releases))
	for _, release := range releases {
		if release.Status == "deployed" {
			charts = append(charts, release.Chart)
		}
	}
	slices.Sort(charts)
	return charts
}

// watchRest starts once the coordinator has given Harvester's Lease up, which is the run's last write.
func watchRest(b *testing.B, cluster *operator.Cluster) {
	labtest.Eventually(b, time.Minute, func() error {
		if holder := cluster.Lab.Harvester("get", "lease", "furrow-"+cluster.Name, "-o", "jsonpath={.spec.holderIdentity}"); holder != "" {
			return fmt.Errorf("%s still holds the Lease", holder)
		}
		return nil
	})
	from := time.Now()
	time.Sleep(*restWindow)
	seen := trafficIn(cluster.Lab.Events(), from, *restWindow)
	if report := cluster.Status(); report.Phase != "Ready" || !report.Acting || len(seen.requests) == 0 {
		b.Fatalf("no coordinator was at work on a Ready cluster: %+v", report)
	}
	fmt.Printf("  requests at rest: %v\n", seen.requests)
	target(seen.writes == 0, "steady state, writes to Harvester in %s: %d; target none", *restWindow, seen.writes)
	target(seen.polls == 0, "steady state, polls of Harvester's and Talos's resources in %s: %d; target none", *restWindow, seen.polls)
}
