package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Examination is one look by `furrow doctor` at a cluster that Furrow does not run.
type Examination struct {
	Cluster  string
	At       time.Time
	Findings []Finding
	// NotChecked counts the checks that could not be made in full.
	NotChecked int
}

// NewExaminationCollector returns a collector of what latest returns, and of nothing while it returns
// false. Its findings are the same series as a coordinator's, so the same alerts fire.
func NewExaminationCollector(latest func() (Examination, bool)) prometheus.Collector {
	return prometheus.CollectorFunc(func(ch chan<- prometheus.Metric) {
		examination, ok := latest()
		if !ok {
			return
		}
		s := scrape{ch: ch, labels: []string{"cluster", examination.Cluster}}
		s.timestamp("doctor_examination_time_seconds", "When the cluster was last examined.", examination.At)
		s.gauge("doctor_checks_not_made", "Checks that lacked the rights or the data.", float64(examination.NotChecked))
		s.findings(examination.Findings)
	})
}
