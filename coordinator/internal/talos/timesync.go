package talos

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/cosi-project/runtime/pkg/safe"
	timeres "github.com/siderolabs/talos/pkg/machinery/resources/time"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

const (
	sourceTime = "time sync errors"
	// controllerLog is shared by all of Talos's controllers, so its tail must be long enough for the others' lines too.
	controllerLog      = "controller-runtime"
	controllerLogLines = 200
)

// timeError matches the two errors of Talos's time controller, and the fields that follow them.
var timeError = regexp.MustCompile(`(failed looking up|time query error with server) "([^"]+)"[^{]*(\{.*\})`)

// pollTime reads why the clock is not set. No resource says, and no agent runs before it is. A log that
// cannot be read leaves the reason unknown.
func (s *session) pollTime(ctx context.Context) (bool, error) {
	callCtx, cancel := context.WithTimeout(ctx, s.cluster.timing.poll)
	defer cancel()
	synced := s.timeSynced.Load()
	if !synced {
		status, err := safe.StateGetByID[*timeres.Status](callCtx, s.node.state, timeres.StatusID)
		synced = err == nil && status.TypedSpec().Synced
	}
	var lines []string
	if !synced {
		lines, _ = s.node.logTail(callCtx, controllerLog, controllerLogLines)
	}
	s.send(ctx, func() {
		// Other controllers' lines may crowd the errors out for a moment.
		if failures := timeFailures(lines); synced || len(failures) > 0 {
			s.timeErrors = failures
		}
		delete(s.awaited, sourceTime)
	})
	return synced, nil
}

// timeFailures returns the last round's failures. A round asks each server once, so what comes before
// a repeat is an earlier round's, and may have been mended since.
func timeFailures(log []string) []snapshot.TimeFailure {
	var failures []snapshot.TimeFailure
	for _, line := range slices.Backward(log) {
		match := timeError.FindStringSubmatch(line)
		var fields struct{ Controller, Error string }
		if match == nil || json.Unmarshal([]byte(match[3]), &fields) != nil || fields.Controller != "time.SyncController" {
			continue
		}
		if slices.ContainsFunc(failures, func(f snapshot.TimeFailure) bool { return f.Server == match[2] }) {
			break
		}
		failures = append(failures, snapshot.TimeFailure{
			Server: match[2], Lookup: match[1] == "failed looking up", Error: sourcePort.ReplaceAllString(fields.Error, ""),
		})
	}
	slices.SortFunc(failures, func(a, b snapshot.TimeFailure) int { return cmp.Compare(a.Server, b.Server) })
	return failures
}
