package upstream

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

func (s *server) serveControl(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case control.WatchPath:
		s.streamFaults(w, r)
	case control.EventsPath:
		s.logReport(w, r)
	case control.ChoosePath:
		if !s.chosen.ask(r.URL.Query().Get("node")) {
			w.WriteHeader(http.StatusConflict)
		}
	default:
		http.NotFound(w, r)
	}
}

// choice singles one node out, until that node has not asked for a while.
type choice struct {
	mu    sync.Mutex
	node  string
	asked time.Time
}

func (c *choice) ask(node string) bool {
	const expiry = 15 * time.Second
	c.mu.Lock()
	defer c.mu.Unlock()
	if node != c.node && time.Since(c.asked) < expiry {
		return false
	}
	c.node, c.asked = node, time.Now()
	return true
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
