// Package web holds the coordinator's HTTP servers' handlers and their common settings.
package web

import (
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/version"
	"github.com/furrow-dev/furrow/metrics"
)

// stuckAfter is how old the loop's last state may be. It publishes one every second.
const stuckAfter = time.Minute

// Handler serves the status page, /metrics, /healthz and /readyz. The process is ready while notReady returns "".
func Handler(feed *status.Feed, notReady func() string) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		metrics.NewCollector(version.String(), func() (metrics.Cluster, bool) {
			state, ok := feed.Latest()
			if !ok {
				return metrics.Cluster{}, false
			}
			return measure(state), true
		}),
	)
	mux := http.NewServeMux()
	addPage(mux, feed)
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /readyz", probe(notReady))
	mux.Handle("GET /healthz", probe(func() string {
		if quiet := feed.Quiet(); quiet > stuckAfter {
			return fmt.Sprintf("the loop has published nothing for %s", quiet.Round(time.Second))
		}
		return ""
	}))
	return guard(mux)
}

func probe(problem func() string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if text := problem(); text != "" {
			http.Error(w, text, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
