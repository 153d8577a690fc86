package web

import (
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/metrics"
)

func measure(state status.State) metrics.Cluster {
	report, s := state.Report, state.Situation()
	cluster := metrics.Cluster{
		Name: report.Cluster, Phase: string(report.Phase), Owner: string(report.Owner), ObservedAt: report.ObservedAt,
		HarvesterReachable: s.Harvester.Synced, KubernetesReachable: s.Kubernetes.Answering,
		HasVIP: s.Record.Done(steps.VIP.Name()), SnapshotStoredAt: s.Record.Backup.StoredAt, SnapshotDeadline: steps.SnapshotDeadline(s),
	}
	for _, step := range report.Steps {
		cluster.Steps = append(cluster.Steps, metrics.Step{
			Name: step.Name, Kind: string(step.Kind), State: string(step.State),
			StartedAt: step.StartedAt, ProgressedAt: s.Progress[step.Name], FinishedAt: step.FinishedAt,
		})
	}
	for _, node := range report.Nodes {
		cluster.Nodes = append(cluster.Nodes, measureNode(s, node))
	}
	for _, f := range report.Findings {
		cluster.Findings = append(cluster.Findings, metrics.Finding{Code: string(f.Code), Severity: string(f.Severity)})
	}
	return cluster
}

func measureNode(s *situation.Situation, reported status.Node) metrics.Node {
	seen := s.Node(reported.Name)
	joined := s.Record.Done(steps.Join.Of(seen.Name))
	node := metrics.Node{
		Name: reported.Name, Role: string(reported.Role), Ready: reported.Ready, HoldsVIP: reported.HoldsVIP,
		AgentConnected: seen.Agent.Connected, AgentReportedAt: seen.Agent.ReportedAt, CertificateExpiry: seen.Agent.CertificateExpiry,
		AgentExpected: !seen.Agent.ReportedAt.IsZero() || joined && s.AgentsExpected(),
	}
	if reader := seen.Agent.TalosReaderExpiry; !reader.IsZero() && reader.Before(node.CertificateExpiry) {
		node.CertificateExpiry = reader
	}
	for _, v := range seen.DataVolumes() {
		node.Volumes = append(node.Volumes, metrics.Volume{
			Name: v.Wanted.Name, State: string(v.State), SizeBytes: v.Seen.SizeBytes, FreeBytes: v.Seen.FreeBytes, SyncLatency: v.Seen.SyncLatency,
		})
	}
	return node
}
