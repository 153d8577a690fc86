package snapshot

import (
	"testing"
	"time"
)

func TestAHeartbeatIsKeptButSignalsNoChange(t *testing.T) {
	board, agent := NewBoard(Local{}), Agent{Connected: true}
	for _, test := range []struct {
		name, stage string
		signals     bool
	}{{"the first report", "booting", true}, {"a heartbeat", "booting", false}, {"a change", "running", true}} {
		agent.ReportedAt, agent.Report.Stage = agent.ReportedAt.Add(time.Second), test.stage
		board.SetAgent("n", agent)
		signalled := false
		select {
		case <-board.Changed():
			signalled = true
		default:
		}
		if kept := board.Snapshot().Nodes["n"].Agent; signalled != test.signals || !kept.ReportedAt.Equal(agent.ReportedAt) {
			t.Errorf("%s: signalled %t, and the board has %+v", test.name, signalled, kept)
		}
	}
}
