package workstation

import (
	"encoding/json"
	"os"

	"github.com/google/renameio/v2"

	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
)

// keepFailedPreflight saves the last state of a run that made no record, for `status` and `bundle`.
func (u *upRun) keepFailedPreflight(state status.State) {
	path := u.Dir.LastState()
	if state.Record.UID == "" || state.Record.Revision > 0 {
		_ = os.Remove(path) // it is read only while there is no record
		return
	}
	state.Report.Acting, state.Report.MetricsURL = false, ""
	data, err := json.Marshal(state)
	if err == nil {
		err = renameio.WriteFile(path, data, 0o600)
	}
	if err != nil {
		u.log.Warn("save how preflight ended", "error", err)
	}
}

func failedPreflight(root statedir.Root, name string) (state status.State, ok bool) {
	dir, err := root.Cluster(name)
	if err != nil {
		return state, false
	}
	data, err := os.ReadFile(dir.LastState())
	return state, err == nil && json.Unmarshal(data, &state) == nil
}
