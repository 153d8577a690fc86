package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// judged returns an engine that has just made a pass over that many workers, with a step in that state.
func judged(t *testing.T, workers int, step steps.State) (*engine, status.State) {
	file, err := spec.Load("../../../manifests/examples/ha.yaml")
	if err != nil {
		t.Fatal(err)
	}
	file.Spec.Cluster.Workers.Replicas = workers
	e := &engine{Config: Config{Board: snapshot.NewBoard(snapshot.Local{}), Feed: status.NewFeed()}}
	e.last = situation.New(record.New(file.Spec), e.Board.Snapshot(), time.Now())
	return e, status.NewState(e.last, []steps.Status{{Kind: steps.Join, State: step}}, nil)
}

func TestALargeClusterAtRestShowsReportsAtOnceAndIsJudgedAfterTheGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, state := judged(t, manyNodes, steps.Done)
		began, changed := time.Now(), make(chan bool)
		go func() { changed <- e.relay(t.Context(), state) }()
		for _, i := range []int{7, 9} {
			e.Board.SetAgent(state.Report.Nodes[i].Name, snapshot.Agent{Connected: true})
			synctest.Wait()
		}
		shown, _ := e.Feed.Latest()
		for i, node := range shown.Report.Nodes {
			if node.Agent.Connected != (i == 7 || i == 9) || state.Report.Nodes[i].Agent.Connected {
				t.Errorf("%s: connected is %t, and %t in the earlier state", node.Name, node.Agent.Connected, state.Report.Nodes[i].Agent.Connected)
			}
		}
		if len(shown.Report.Nodes) == 0 || !<-changed || time.Since(began) != restingGap {
			t.Errorf("it showed %d nodes, and must ask for a pass when the gap is over; %s passed", len(shown.Report.Nodes), time.Since(began))
		}
	})
}

func TestASmallOrBusyClusterIsJudgedWithoutAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for workers, step := range map[int]steps.State{2: steps.Done, manyNodes: steps.Waiting} {
			e, state := judged(t, workers, step)
			began := time.Now()
			if e.relay(t.Context(), state); time.Since(began) > 0 {
				t.Errorf("%d workers, a step %s: waited %s", workers, step, time.Since(began))
			}
		}
	})
}
