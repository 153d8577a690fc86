package upstream

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

func (s *server) serveControl(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case control.WatchPath:
		s.streamFaults(w, r)
	case control.EventsPath:
		s.logReport(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (s *server) streamFaults(w http.ResponseWriter, r *http.Request) {
	delay := s.delays.start(r.URL.Query().Get("program"))
	for {
		sent := s.faults.Faults()
		if json.NewEncoder(w).Encode(control.Update{Faults: sent, StartDelay: delay}) != nil ||
			http.NewResponseController(w).Flush() != nil ||
			!s.faults.Until(r.Context(), func(now faults.Set) bool { return !slices.Equal(now, sent) }) {
			return
		}
	}
}

func (s *server) logReport(w http.ResponseWriter, r *http.Request) {
	var report control.Report
	if err := json.NewDecoder(r.Body).Decode(&report); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	write := s.log.Condition
	if report.Request {
		write = s.log.Request
	}
	write(report.Name, report.Subject, report.Detail)
}
