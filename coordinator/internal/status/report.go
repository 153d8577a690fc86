// Package status is a cluster's state as views show it, and the way it gets from the process that
// observes it to those who ask.
package status

import (
	"net/netip"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// Phase is the stage of the earliest step that is not done.
type Phase string

// The phases, in order.
const (
	Preflight        Phase = "Preflight"
	Provisioning     Phase = "Provisioning"
	Bootstrapping    Phase = "Bootstrapping"
	InstallingAddons Phase = "InstallingAddons"
	Pivoting         Phase = "Pivoting"
	RemovingNodes    Phase = "RemovingNodes"
	ReplacingNodes   Phase = "ReplacingNodes"
	Rolling          Phase = "Rolling"
	Ready            Phase = "Ready"
)

// Report is what `-o json` prints. Its field names are a compatibility promise.
type Report struct {
	Cluster    string          `json:"cluster"`
	Phase      Phase           `json:"phase"`
	Owner      harvester.Owner `json:"owner"`
	MetricsURL string          `json:"metricsURL"`
	Endpoint   string          `json:"endpoint,omitempty"`
	ObservedAt time.Time       `json:"observedAt"`
	// Acting is false when no process is working on the cluster, and this one only looked.
	Acting   bool              `json:"acting"`
	Steps    []steps.Status    `json:"steps"`
	Nodes    []Node            `json:"nodes"`
	Findings []finding.Finding `json:"findings"`
}

// Node is one node in a Report. An empty string means unknown.
type Node struct {
	Name    string     `json:"name"`
	Role    spec.Role  `json:"role"`
	Address netip.Addr `json:"address"`
	// Talos and Kubernetes are the versions that it runs.
	Talos      string `json:"talos,omitempty"`
	Kubernetes string `json:"kubernetes,omitempty"`
	// VM is KubeVirt's status and Stage is Talos's.
	VM    string `json:"vm"`
	Stage string `json:"stage"`
	Ready bool   `json:"ready"`
	// Etcd is "voter" or "learner".
	Etcd     string   `json:"etcd,omitempty"`
	HoldsVIP bool     `json:"holdsVIP"`
	Agent    Agent    `json:"agent"`
	Volumes  []Volume `json:"volumes"`
}

// Agent is a node's agent in a Report.
type Agent struct {
	Connected  bool      `json:"connected"`
	Version    string    `json:"version,omitempty"`
	ReportedAt time.Time `json:"reportedAt,omitzero"`
}

// Volume is a data volume in a Report.
type Volume struct {
	Name      string                `json:"name"`
	State     situation.VolumeState `json:"state"`
	Device    string                `json:"device,omitempty"`
	MountPath string                `json:"mountPath"`
	SizeBytes uint64                `json:"sizeBytes,omitempty"`
	FreeBytes uint64                `json:"freeBytes,omitempty"`
}

func newReport(s *situation.Situation, statuses []steps.Status, findings []finding.Finding) Report {
	report := Report{
		Cluster: s.Record.Name(), Phase: phase(statuses), Owner: s.Record.Owner, MetricsURL: s.Local.MetricsURL,
		ObservedAt: s.Now, Acting: s.Local.Acting && s.Owns(), Steps: statuses, Findings: findings,
	}
	if endpoint := s.Record.Endpoint(); endpoint.IsValid() {
		report.Endpoint = "https://" + netip.AddrPortFrom(endpoint, 6443).String()
	}
	report.Nodes = slices.Grow(report.Nodes, len(s.Nodes))
	for _, node := range s.Nodes {
		report.Nodes = append(report.Nodes, newNode(s, node))
	}
	return report
}

// WithAgents returns the report of s, with the rows of those nodes redone for their agents' later state.
func (r Report) WithAgents(s *situation.Situation, agents map[string]snapshot.Agent) Report {
	r.Nodes = slices.Clone(r.Nodes)
	for name, agent := range agents {
		if i, listed := s.Place(name); listed {
			node := s.Nodes[i]
			node.Agent = agent
			r.Nodes[i] = newNode(s, node)
		}
	}
	return r
}

func phase(statuses []steps.Status) Phase {
	for _, step := range statuses {
		if step.State == steps.Done {
			continue
		}
		switch step.Kind {
		case steps.Preflight:
			return Preflight
		case steps.VM, steps.Config:
			return Provisioning
		case steps.Etcd, steps.VIP, steps.Agents, steps.Join:
			return Bootstrapping
		case steps.Pivot, steps.Mirrors:
			return Pivoting
		case steps.Remove:
			return RemovingNodes
		case steps.Replace:
			return ReplacingNodes
		}
		if step.Kind.Rolls() {
			return Rolling
		}
		return InstallingAddons
	}
	return Ready
}

func newNode(s *situation.Situation, n situation.Node) Node {
	node := Node{
		Name: n.Name, Role: n.Role, Address: n.Address, Ready: n.Kube.Ready && s.Kubernetes.Answering,
		Talos: n.Talos.Version, Kubernetes: n.Kube.KubeletVersion, HoldsVIP: s.HoldsVIP(n), Volumes: []Volume{},
		Agent: Agent{Connected: n.Agent.Connected, Version: n.Agent.Report.Version, ReportedAt: n.Agent.ReportedAt},
	}
	if n.VM.Ours && s.Harvester.Synced {
		node.VM = n.VM.Status
	}
	if witness, ok := n.Witness(); ok {
		node.Stage = witness.Stage
	} else if n.Answers(snapshot.TalosMaintenance) {
		node.Stage = n.Talos.Stage
	}
	if member, listed := s.EtcdMember(n.Name); listed {
		node.Etcd = "voter"
		if member.Learner {
			node.Etcd = "learner"
		}
	}
	for _, v := range n.DataVolumes() {
		node.Volumes = append(node.Volumes, Volume{
			Name: v.Wanted.Name, State: v.State, Device: v.Seen.Device, MountPath: v.Wanted.MountPath(),
			SizeBytes: v.Seen.SizeBytes, FreeBytes: v.Seen.FreeBytes,
		})
	}
	return node
}
