package doctor

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/furrow-dev/furrow/metrics"
)

// slowest is how long one examination may take before the watcher counts as stuck.
const slowest = 5 * time.Minute

// Watcher examines a cluster again and again, and serves the latest findings.
type Watcher struct {
	Doctor   Doctor
	Interval time.Duration
	latest   atomic.Pointer[Report]
}

// Run hands each report to show, until ctx ends or show fails.
func (w *Watcher) Run(ctx context.Context, show func(Report) error) error {
	for {
		report := w.Doctor.Examine(ctx)
		select {
		case <-ctx.Done():
			return nil // an interrupt is how a watch ends, and this report was cut short by it
		default:
		}
		w.latest.Store(&report)
		if err := show(report); err != nil {
			return err
		}
		_ = sleep(ctx, w.Interval) // the next pass sees that ctx has ended
	}
}

// Handler serves /metrics, /healthz and /readyz. A cluster that is ill or unreachable fails neither probe.
func (w *Watcher) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewExaminationCollector(w.measure))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(out http.ResponseWriter, _ *http.Request) {
		report := w.latest.Load()
		answer(out, report == nil || time.Since(report.ExaminedAt) < w.Interval+slowest, "the last examination is too old")
	})
	mux.HandleFunc("GET /readyz", func(out http.ResponseWriter, _ *http.Request) {
		answer(out, w.latest.Load() != nil, "the first examination has not ended")
	})
	return mux
}

func answer(out http.ResponseWriter, ok bool, problem string) {
	if !ok {
		http.Error(out, problem, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(out, "ok")
}

func (w *Watcher) measure() (metrics.Examination, bool) {
	report := w.latest.Load()
	if report == nil {
		return metrics.Examination{}, false
	}
	unchecked := map[string]bool{}
	for _, n := range report.NotChecked {
		unchecked[n.Check] = true
	}
	examination := metrics.Examination{Cluster: report.Cluster, At: report.ExaminedAt, NotChecked: len(unchecked)}
	for _, f := range report.Findings {
		examination.Findings = append(examination.Findings, metrics.Finding{Code: string(f.Code), Severity: string(f.Severity)})
	}
	return examination, true
}
