package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// scrape emits gauges that share some labels, given as name and value in turn.
type scrape struct {
	ch     chan<- prometheus.Metric
	labels []string
}

func (s scrape) with(labels ...string) scrape {
	return scrape{ch: s.ch, labels: slices.Concat(s.labels, labels)}
}

func (s scrape) gauge(name, help string, value float64, labels ...string) {
	var names, values []string
	for pair := range slices.Chunk(slices.Concat(s.labels, labels), 2) {
		names, values = append(names, pair[0]), append(values, pair[1])
	}
	s.ch <- prometheus.MustNewConstMetric(prometheus.NewDesc("furrow_"+name, help, names, nil), prometheus.GaugeValue, value, values...)
}

func (s scrape) timestamp(name, help string, at time.Time) {
	if !at.IsZero() {
		s.gauge(name, help, float64(at.UnixMilli())/1000)
	}
}

func (s scrape) cluster(c Cluster) {
	s.gauge("cluster_info", "Always 1; the labels give the phase and the owner.", 1, "phase", c.Phase, "owner", c.Owner)
	s.gauge("harvester_reachable", "1 while the watches on Harvester are live.", one(c.HarvesterReachable))
	s.gauge("kubernetes_reachable", "1 while the watches on the cluster's API are live.", one(c.KubernetesReachable))
	s.timestamp("snapshot_success_time_seconds", "When the schedule last stored an etcd snapshot.", c.SnapshotStoredAt)
	s.timestamp("snapshot_deadline_time_seconds", "When the next scheduled snapshot is overdue.", c.SnapshotDeadline)
	if c.HasVIP {
		holders := slices.DeleteFunc(slices.Clone(c.Nodes), func(n Node) bool { return !n.HoldsVIP })
		s.gauge("vip_holders", "Nodes that have the VIP on a link.", float64(len(holders)))
	}
}

func (s scrape) step(step Step, now time.Time) {
	for _, state := range []string{"pending", "waiting", "running", "done"} {
		s.gauge("step_state", "1 for the state that the step is in.", one(step.State == state), "state", state)
	}
	s.timestamp("step_start_time_seconds", "When the step began.", step.StartedAt)
	s.timestamp("step_progress_time_seconds", "When an unfinished step last got further.", step.ProgressedAt)
	if !step.StartedAt.IsZero() {
		s.gauge("step_duration_seconds", "How long the step took, or has taken so far.", cmp.Or(step.FinishedAt, now).Sub(step.StartedAt).Seconds())
	}
}

func (s scrape) node(node Node) {
	s.gauge("node_ready", "1 while the Kubernetes Node is Ready.", one(node.Ready))
	s.gauge("node_holds_vip", "1 while the node has the VIP on a link.", one(node.HoldsVIP))
	s.gauge("agent_expected", "1 once the node's agent should be reporting.", one(node.AgentExpected))
	s.gauge("agent_connected", "1 while the agent's stream is live.", one(node.AgentConnected))
	if !node.AgentReportedAt.IsZero() {
		s.gauge("agent_report_age_seconds", "Time since the agent's last report or heartbeat.", time.Since(node.AgentReportedAt).Seconds())
	}
	s.timestamp("agent_certificate_expiry_time_seconds", "When the first of the agent's certificates expires.", node.CertificateExpiry)
	for _, volume := range node.Volumes {
		v := s.with("volume", volume.Name)
		v.gauge("volume_state", "Always 1; the label gives the data volume's state.", 1, "state", volume.State)
		if volume.SizeBytes > 0 {
			v.gauge("volume_size_bytes", "The data volume's size.", float64(volume.SizeBytes))
			v.gauge("volume_free_bytes", "The data volume's free space.", float64(volume.FreeBytes))
			v.gauge("volume_sync_latency_seconds", "How long the last sync of the data volume took.", volume.SyncLatency.Seconds())
		}
	}
}

func (s scrape) findings(findings []Finding) {
	counts := map[Finding]int{}
	for _, f := range findings {
		counts[f]++
	}
	for f, count := range counts {
		s.gauge("findings", "Current findings.", float64(count), "code", f.Code, "severity", f.Severity)
	}
}

func one(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
