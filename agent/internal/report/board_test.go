package report

import (
	"testing"

	"google.golang.org/protobuf/proto"

	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

func TestOnlyChangedSectionsAreNews(t *testing.T) {
	board := NewBoard()
	board.Post(&agentv1.Report{Build: &agentv1.Build{Version: "v1"}})
	before, changed := board.Get()

	board.Post(&agentv1.Report{Build: &agentv1.Build{Version: "v1"}})
	select {
	case <-changed:
		t.Error("the same section woke a reader")
	default:
	}

	empty := &agentv1.Report{Arp: &agentv1.Arp{}}
	board.Post(empty)
	after, _ := board.Get()
	if got := Changes(before, after); !proto.Equal(got, empty) {
		t.Errorf("changes = %v, want the new section alone, although it is empty", got)
	}
	if after.GetBuild().GetVersion() != "v1" || before.GetArp() != nil {
		t.Errorf("went from %v to %v, want the old section kept and the old report untouched", before, after)
	}
}
