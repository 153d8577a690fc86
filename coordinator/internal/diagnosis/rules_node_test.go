package diagnosis

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// Recorded states that the node rules' tests start from.
const (
	builtHA       = "Healthy.HA.json.gz"
	beforeVIP     = "Healthy.NodesSilence-closed_ports_before_the_VIP.json.gz"
	inMaintenance = "Healthy.NodesBoot-NTP_errors_in_maintenance.json.gz"
	withoutDHCP   = "NoAddress.NodesBoot-no_DHCP.json.gz"
	withoutDNS    = "DNSUnreachable.NodesBoot-DNS_hides_NTP.json.gz"
)

// nodeScene is a recorded state that a test changes. Its nodes are numbered in the spec's order.
type nodeScene struct {
	status.State
	now   time.Time
	names []string
}

func (s *nodeScene) node(i int, change func(*snapshot.Node)) {
	node := s.Snapshot.Nodes[s.names[i]]
	change(&node)
	s.Snapshot.Nodes[s.names[i]] = node
}

func (s *nodeScene) everyNode(change func(*snapshot.Node)) {
	for i := range s.names {
		s.node(i, change)
	}
}

func (s *nodeScene) loseAgent(n *snapshot.Node, why string) {
	n.Agent.Connected, n.Agent.Since, n.Agent.Error = false, s.now, why
}

func (s *nodeScene) loseTalos(n *snapshot.Node, access snapshot.TalosAccess) {
	n.Talos, n.KubeletSince = snapshot.Talos{Address: n.Talos.Address, Access: access, Since: s.now, Error: string(access)}, time.Time{}
}

// member changes a member of etcd in every control plane's list.
func (s *nodeScene) member(i int, change func(*snapshot.EtcdMember)) {
	s.everyNode(func(n *snapshot.Node) {
		if j := slices.IndexFunc(n.Talos.Etcd.Members, func(m snapshot.EtcdMember) bool { return m.Hostname == s.names[i] }); j >= 0 {
			change(&n.Talos.Etcd.Members[j])
		}
	})
}

func (s *nodeScene) reopen(step string) {
	delete(s.Record.Steps, step)
	s.Snapshot.Progress = map[string]time.Time{step: s.now}
}

// nodeCase is a change to a recorded state, and how long it lasts.
type nodeCase struct {
	name, from string
	lasts      time.Duration
	change     func(*nodeScene)
}

// findings diagnoses the state as the change happens, and again once it has lasted.
func (c nodeCase) findings(t *testing.T) (findings []finding.Finding) {
	t.Helper()
	s := &nodeScene{State: recorded(t, c.from)}
	s.now = s.Report.ObservedAt.Add(time.Second)
	for _, node := range s.Record.Spec.Nodes() {
		s.names = append(s.names, node.Name)
	}
	if c.change != nil {
		c.change(s)
	}
	graph, err := steps.NewGraph(s.Record)
	if err != nil {
		t.Fatal(err)
	}
	for _, now := range []time.Time{s.now, s.now.Add(c.lasts)} {
		at := situation.New(s.Record, s.Snapshot, now)
		result := Diagnose(Input{Situation: at, Graph: graph, Steps: graph.Evaluate(at)})
		s.Snapshot.Suspected, findings = result.Suspected, result.Findings
	}
	return findings
}

func catchingUp(s *nodeScene) {
	s.member(2, func(m *snapshot.EtcdMember) { m.Learner = true })
	s.node(2, func(n *snapshot.Node) {
		n.Talos.Etcd.Members, n.Talos.Services["etcd"] = nil, snapshot.Service{State: "Running"}
	})
	s.reopen(steps.Join.Of(s.names[2]))
}

func agentSwapped(s *nodeScene) {
	s.reopen(steps.Pivot.Name())
	s.Record.Owner = harvester.OwnerWorkstation
	s.node(3, func(n *snapshot.Node) { s.loseAgent(n, "connection refused") })
	swap := steps.Action{Verb: steps.SetImages, Subject: s.names[3]}
	s.Snapshot.Attempts = map[string]snapshot.Attempt{swap.Key(): {Succeeded: true, EndedAt: s.now}}
}

// justReconfigured loses an agent that still reported after the change.
func justReconfigured(s *nodeScene) {
	s.Record.Steps[steps.Reconfigure.Of(s.names[3])] = record.Step{StartedAt: s.now.Add(-time.Minute)}
	s.node(3, func(n *snapshot.Node) {
		s.loseAgent(n, "connection refused")
		n.ReconfiguredAt = n.Agent.ReportedAt.Add(-30 * time.Second)
	})
}

func justRebooted(s *nodeScene) {
	s.node(3, func(n *snapshot.Node) {
		s.loseAgent(n, "connection refused")
		n.Talos.Since, n.KubeletSince = s.now, s.now
	})
}

func TestHealthyNodesRaiseNoBlocker(t *testing.T) {
	for _, c := range []nodeCase{
		{"NTP errors in maintenance", inMaintenance, 4 * time.Minute, nil},
		{"workers' closed ports before the VIP", beforeVIP, 10 * time.Minute, nil},
		{"a worker that still pulls its kubelet", beforeVIP, 4 * time.Minute, func(s *nodeScene) {
			s.node(1, func(n *snapshot.Node) { n.Agent = snapshot.Agent{Error: "connection refused", Since: s.now} })
			s.reopen(steps.Config.Of(s.names[1]))
		}},
		{"a learner that catches up", builtHA, 9 * time.Minute, catchingUp},
		{"a new agent that is being pulled", builtHA, time.Minute, agentSwapped},
		{"an agent that a new kubelet restarts", builtHA, time.Minute, justReconfigured},
		{"NotReady before the CNI", builtHA, 9 * time.Minute, func(s *nodeScene) {
			for name, node := range s.Snapshot.Kubernetes.Nodes {
				node.Ready = false
				s.Snapshot.Kubernetes.Nodes[name] = node
			}
			s.reopen("cilium")
		}},
		{"an agent that starts slowly after a reboot", beforeVIP, time.Minute, func(s *nodeScene) {
			s.node(0, func(n *snapshot.Node) {
				s.loseAgent(n, "connection refused")
				n.KubeletSince = s.now
			})
		}},
		{"a new process that has heard from no node", builtHA, 20 * time.Second, func(s *nodeScene) {
			s.everyNode(func(n *snapshot.Node) { *n = snapshot.Node{} })
		}},
		{"a new process whose first tries time out", builtHA, 10 * time.Second, func(s *nodeScene) {
			s.everyNode(func(n *snapshot.Node) {
				n.Agent = snapshot.Agent{Error: "i/o timeout", Since: s.now}
				s.loseTalos(n, snapshot.TalosSilent)
			})
		}},
		{"agents that have not found each other yet", beforeVIP, 12 * time.Second, func(s *nodeScene) {
			s.everyNode(func(n *snapshot.Node) {
				n.Agent.Since, n.Agent.Report.Peers = s.now, []snapshot.Peer{{Name: s.names[0]}, {Name: s.names[1]}, {Name: s.names[2]}}
			})
		}},
		{"a reboot that Furrow asked for", builtHA, 25 * time.Second, func(s *nodeScene) {
			s.node(3, func(n *snapshot.Node) {
				s.loseAgent(n, "i/o timeout")
				s.loseTalos(n, snapshot.TalosSilent)
			})
			s.Snapshot.Attempts = map[string]snapshot.Attempt{"reboot/" + s.names[3]: {Succeeded: true, EndedAt: s.now}}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if findings := c.findings(t); finding.AnyBlocker(findings) {
				t.Errorf("findings = %+v, want no blocker", findings)
			}
		})
	}
}

// nodeFault is a case that must give one finding with the code, and no other blocker.
type nodeFault struct {
	nodeCase
	code     finding.Code
	severity finding.Severity
	says     string
}

func expectNodeFaults(t *testing.T, faults []nodeFault) {
	t.Helper()
	for _, fault := range faults {
		t.Run(fault.name, func(t *testing.T) {
			findings := slices.DeleteFunc(fault.findings(t), func(f finding.Finding) bool { return f.Code != fault.code && f.Severity != finding.Blocker })
			if len(findings) != 1 || findings[0].Code != fault.code || findings[0].Severity != fault.severity || !strings.Contains(findings[0].Summary, fault.says) {
				t.Errorf("findings = %+v, want only the %s %s, saying %q", findings, fault.severity, fault.code, fault.says)
			}
		})
	}
}

func TestBootFaults(t *testing.T) {
	addresses := func(texts ...string) func(*nodeScene) {
		return func(s *nodeScene) {
			vm := s.Snapshot.Harvester.VMs[s.names[0]]
			vm.Addresses = nil
			for _, text := range texts {
				vm.Addresses = append(vm.Addresses, netip.MustParseAddr(text))
			}
			s.Snapshot.Harvester.VMs[s.names[0]] = vm
		}
	}
	failures := func(failures ...snapshot.TimeFailure) func(*nodeScene) {
		return func(s *nodeScene) { s.node(0, func(n *snapshot.Node) { n.Talos.TimeFailures = failures }) }
	}
	expectNodeFaults(t, []nodeFault{
		{nodeCase{"no address at all", withoutDHCP, 0, addresses()}, NoAddress, finding.Blocker, "it has no address"},
		{nodeCase{"an IPv4 link-local address", withoutDHCP, 0, addresses("169.254.3.4")}, NoAddress, finding.Blocker, "link-local"},
		{nodeCase{"a lease in the pod network", withoutDHCP, 0, addresses("10.244.1.2")}, NoAddress, finding.Blocker, "the cluster file keeps"},
		{
			nodeCase{"a name that does not exist", withoutDNS, 0, failures(snapshot.TimeFailure{Server: "time.cloudflare.com", Lookup: true, Error: "no such host"})},
			TimeNotSynced, finding.Blocker, "know no time server's name",
		},
		{
			nodeCase{"only a lookup from before the config", withoutDNS, 0, failures(snapshot.TimeFailure{Server: "old.example", Lookup: true, Error: "timeout"})},
			TimeNotSynced, finding.Blocker, "does not say why",
		},
		{nodeCase{"DNS with a time server that has no name", withoutDNS, time.Minute, func(s *nodeScene) {
			s.node(0, func(n *snapshot.Node) {
				n.Talos.TimeSynced, n.Talos.Services["kubelet"] = true, snapshot.Service{
					State: "Preparing", LastEvent: `failed to pull image "ghcr.io/siderolabs/kubelet": dial tcp: lookup ghcr.io on 192.0.2.1:53: i/o timeout`,
				}
			})
		}}, DNSUnreachable, finding.Blocker, "cannot pull the kubelet"},
		{nodeCase{"a Talos port that is rejected", inMaintenance, 4 * time.Minute, func(s *nodeScene) {
			s.node(0, func(n *snapshot.Node) { s.loseTalos(n, snapshot.TalosRefused) })
		}}, NodeIsolated, finding.Blocker, "refuses connections"},
		{nodeCase{"every node's resolver", beforeVIP, 0, func(s *nodeScene) {
			s.everyNode(func(n *snapshot.Node) {
				n.Agent.Report.Resolvers, n.Agent.Report.DNS = []string{"192.0.2.1"}, []snapshot.Probe{{Server: "192.0.2.1", Error: "no answer"}}
			})
		}}, DNSUnreachable, finding.Blocker, "192.0.2.1"},
		{nodeCase{"NTP after the clock was set", builtHA, 0, func(s *nodeScene) {
			s.everyNode(func(n *snapshot.Node) {
				n.Agent.Report.NTP = []snapshot.Probe{{Server: "192.0.2.1", Error: "no answer"}}
			})
		}}, TimeNotSynced, finding.Warning, "any more"},
	})
}

func TestSilentNodes(t *testing.T) {
	deaf := func(mtu int) func(*nodeScene) {
		return func(s *nodeScene) {
			s.everyNode(func(n *snapshot.Node) {
				n.Agent.Since = s.now.Add(-time.Minute)
				for i := range n.Agent.Report.Peers {
					n.Agent.Report.Peers[i].Alive, n.Agent.Report.Peers[i].PathMTU = false, mtu
				}
			})
		}
	}
	expectNodeFaults(t, []nodeFault{
		{nodeCase{"the way to every node", builtHA, 25 * time.Second, func(s *nodeScene) {
			s.everyNode(func(n *snapshot.Node) {
				s.loseAgent(n, "i/o timeout")
				s.loseTalos(n, snapshot.TalosSilent)
			})
		}}, NodeIsolated, finding.Blocker, "no peer to ask"},
		{nodeCase{"the same, to a process that has just begun to look", builtHA, 0, func(s *nodeScene) {
			s.Snapshot.Local.Acting = false
			s.Record.Reported = map[string]time.Time{"NodeIsolated/" + strings.Join(s.names, ", "): s.now.Add(-time.Hour)}
			s.everyNode(func(n *snapshot.Node) {
				s.loseAgent(n, "i/o timeout")
				s.loseTalos(n, snapshot.TalosSilent)
			})
		}}, NodeIsolated, finding.Blocker, "no peer to ask"},
		{nodeCase{"port isolation", builtHA, 20 * time.Second, deaf(0)}, NodeIsolated, finding.Blocker, "from each other"},
		{nodeCase{"the gossip port", builtHA, 20 * time.Second, deaf(1500)}, NodeIsolated, finding.Warning, "gossip does not"},
		{nodeCase{"a new agent that never starts", builtHA, 3 * time.Minute, agentSwapped}, AgentDown, finding.Blocker, "does not run"},
		{nodeCase{"an agent that a live change ends", builtHA, 3 * time.Minute, justReconfigured}, AgentDown, finding.Blocker, "does not run"},
		{nodeCase{"an agent that ends long after a live change", builtHA, 15 * time.Second, func(s *nodeScene) {
			justReconfigured(s)
			s.node(3, func(n *snapshot.Node) { n.ReconfiguredAt = s.now.Add(-time.Hour) })
		}}, AgentDown, finding.Blocker, "does not run"},
		{nodeCase{"an agent that never comes back", builtHA, 3 * time.Minute, justRebooted}, AgentDown, finding.Warning, "does not run"},
		{nodeCase{"a boot that is stuck", builtHA, 4 * time.Minute, func(s *nodeScene) {
			s.node(3, func(n *snapshot.Node) {
				s.loseAgent(n, "connection refused")
				s.loseTalos(n, snapshot.TalosRefused)
			})
		}}, NodeDown, finding.Blocker, "neither Talos nor the agent"},
		{nodeCase{"a worker without trustd", builtHA, 4 * time.Minute, func(s *nodeScene) {
			s.node(3, func(n *snapshot.Node) { s.loseTalos(n, snapshot.TalosRefused) })
		}}, NodeIsolated, finding.Blocker, "stays closed"},
		{nodeCase{"a reset", builtHA, 10 * time.Second, func(s *nodeScene) {
			s.node(3, func(n *snapshot.Node) {
				s.loseAgent(n, "connection refused")
				n.Talos.Access = snapshot.TalosMaintenance
			})
		}}, NodeDown, finding.Blocker, "back in maintenance"},
		{nodeCase{"a worker that was followed to a new address", builtHA, time.Minute, func(s *nodeScene) {
			kept := s.Record.Nodes[s.names[3]]
			kept.ConfiguredAddress = netip.MustParseAddr("192.0.2.7")
			s.Record.Nodes[s.names[3]] = kept
		}}, AddressChanged, finding.Warning, "from 192.0.2.7"},
	})
}

func TestEtcdMembersAndCertificates(t *testing.T) {
	expectNodeFaults(t, []nodeFault{
		{nodeCase{"a learner that Talos gave up on", builtHA, 11 * time.Minute, catchingUp}, EtcdMemberStuck, finding.Blocker, "still a learner"},
		{nodeCase{"a voter that is cut off", builtHA, 2 * time.Minute, func(s *nodeScene) {
			s.now = s.now.Add(time.Hour)
			s.node(1, func(n *snapshot.Node) { n.Talos.Services["etcd"] = snapshot.Service{State: "Running"} })
		}}, EtcdMemberStuck, finding.Blocker, "lost touch"},
		{nodeCase{"a stranger's learner", builtHA, 2 * time.Minute, func(s *nodeScene) {
			s.member(2, func(m *snapshot.EtcdMember) {
				*m = snapshot.EtcdMember{ID: 7, Learner: true, PeerURLs: []string{"https://192.0.2.7:2380"}}
			})
		}}, EtcdMemberStuck, finding.Blocker, "no node of this cluster"},
		{nodeCase{"a certificate with 20 days left", builtHA, time.Minute, func(s *nodeScene) {
			s.node(0, func(n *snapshot.Node) { n.Agent.TalosReaderExpiry = s.now.AddDate(0, 0, 20) })
		}}, CertificateExpiring, finding.Warning, "has not been renewed"},
		{nodeCase{"a renewal that fails", builtHA, time.Minute, func(s *nodeScene) {
			s.node(0, func(n *snapshot.Node) { n.Agent.RenewalError = "no space left on device" })
		}}, CertificateExpiring, finding.Warning, "has not been renewed"},
		{nodeCase{"a certificate that has expired", builtHA, 3 * time.Minute, func(s *nodeScene) {
			s.node(3, func(n *snapshot.Node) { s.loseAgent(n, "x509: certificate has expired or is not yet valid") })
			s.reopen(steps.Join.Of(s.names[3]))
		}}, CertificateExpiring, finding.Blocker, "is refused"},
	})
}
