// Package metrics exposes a cluster's state to Prometheus. Every scrape is built from one moment's
// data, so a node or finding that is gone leaves no series behind.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Cluster is the state of one cluster at one moment.
type Cluster struct {
	Name string
	// Phase and Owner are as in `furrow status`.
	Phase, Owner string
	ObservedAt   time.Time
	// HarvesterReachable and KubernetesReachable say whether their watches are live.
	HarvesterReachable, KubernetesReachable bool
	// HasVIP is true once the VIP should be held.
	HasVIP   bool
	Steps    []Step
	Nodes    []Node
	Findings []Finding
	// SnapshotStoredAt is when the schedule last stored a snapshot, and SnapshotDeadline when the next is overdue.
	SnapshotStoredAt, SnapshotDeadline time.Time
}

// Step is one step. Zero times are those that have not come.
type Step struct {
	Name, Kind, State                   string
	StartedAt, ProgressedAt, FinishedAt time.Time
}

// Node is one node. Zero times are unknown.
type Node struct {
	Name, Role                         string
	Ready, HoldsVIP, AgentConnected    bool
	AgentReportedAt, CertificateExpiry time.Time
	// AgentExpected is true once the agent's silence is a fault, and not just early.
	AgentExpected bool
	Volumes       []Volume
}

// Volume is one data volume. Sizes are zero when unknown.
type Volume struct {
	Name, State          string
	SizeBytes, FreeBytes uint64
	SyncLatency          time.Duration
}

// Finding is one finding.
type Finding struct{ Code, Severity string }

// NewCollector returns a collector of what current returns. While current returns false, as in a
// coordinator that does not lead, it reports only that.
func NewCollector(version string, current func() (Cluster, bool)) prometheus.Collector {
	return prometheus.CollectorFunc(func(ch chan<- prometheus.Metric) {
		process := scrape{ch: ch}
		process.gauge("build_info", "Always 1; the label gives Furrow's version.", 1, "version", version)
		cluster, observing := current()
		process.gauge("coordinator_active", "1 in the process that observes the cluster, 0 in one that waits to.", one(observing))
		if !observing {
			return
		}
		s := scrape{ch: ch, labels: []string{"cluster", cluster.Name}}
		s.cluster(cluster)
		for _, step := range cluster.Steps {
			s.with("step", step.Name, "kind", step.Kind).step(step, cluster.ObservedAt)
		}
		for _, node := range cluster.Nodes {
			s.with("node", node.Name, "role", node.Role).node(node)
		}
		s.findings(cluster.Findings)
	})
}
