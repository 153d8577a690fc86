package diagnosis

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// altered is a healthy HA cluster that a test changes.
type altered struct{ status.State }

// alteration is a change that lasts for a while, and the one blocker that it must then give, if any.
type alteration struct {
	name   string
	change func(*altered)
	lasts  time.Duration
	want   finding.Code
	// says is part of the finding. With it and no want, the finding is a warning.
	says string
}

func (a *altered) nodeName(i int) string { return a.Record.Spec.Nodes()[i].Name }

func (a *altered) eachNode(change func(*snapshot.Node)) {
	for name, node := range a.Snapshot.Nodes {
		change(&node)
		a.Snapshot.Nodes[name] = node
	}
}

// pods changes the first few pods of a workload.
func (a *altered) pods(workload string, most int, change func(*snapshot.Pod)) {
	for i := range a.Snapshot.Kubernetes.Pods {
		if pod := &a.Snapshot.Kubernetes.Pods[i]; pod.Workload == workload && most > 0 {
			change(pod)
			most--
		}
	}
}

func (a *altered) fail(workload string, most int, reason, message string) {
	a.pods(workload, most, func(p *snapshot.Pod) {
		p.Ready, p.Reason, p.Message, p.Image = false, reason, message, "example.org/app:1"
	})
}

func (a *altered) findingsAfter(t *testing.T, d time.Duration) []finding.Finding {
	t.Helper()
	graph, err := steps.NewGraph(a.Record)
	if err != nil {
		t.Fatal(err)
	}
	first := a.Situation()
	a.Snapshot.Suspected = Diagnose(Input{Situation: first, Graph: graph, Steps: graph.Evaluate(first)}).Suspected
	a.Report.ObservedAt = a.Report.ObservedAt.Add(d)
	_, findings, err := Replay(a.Situation())
	if err != nil {
		t.Fatal(err)
	}
	return findings
}

func testAlterations(t *testing.T, tests []alteration) {
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			a := &altered{recorded(t, "Healthy.HA.json.gz")}
			a.Snapshot.Suspected, a.Record.Reported = nil, nil
			test.change(a)
			var blockers []finding.Code
			said := test.says == ""
			findings := a.findingsAfter(t, test.lasts)
			for _, f := range findings {
				if f.Severity == finding.Blocker {
					blockers = append(blockers, f.Code)
				}
				said = said || strings.Contains(f.Summary+"\n"+f.Remedy, test.says)
			}
			if want := slices.DeleteFunc([]finding.Code{test.want}, func(c finding.Code) bool { return c == "" }); !slices.Equal(blockers, want) || !said {
				t.Errorf("want the blockers %v and %q said, got %+v", want, test.says, findings)
			}
		})
	}
}

const (
	everyPod  = 99
	injector  = "cert-manager/cert-manager-cainjector"
	ciliumPod = "kube-system/cilium"
)

func TestSlowAddonsAreNotStuck(t *testing.T) {
	testAlterations(t, []alteration{
		{name: "a long pull", lasts: 4 * time.Minute, change: func(a *altered) { a.fail(ciliumPod, everyPod, "ContainerCreating", "") }},
		{name: "restarts at a start", lasts: 2 * time.Minute, change: func(a *altered) { a.fail(injector, 1, "CrashLoopBackOff", "") }},
		{name: "one pull that timed out", lasts: 30 * time.Second, change: func(a *altered) { a.fail(injector, 1, "ErrImagePull", "i/o timeout") }},
		{name: "unschedulable before the CNI", lasts: time.Hour, change: func(a *altered) {
			a.fail(injector, 1, "Unschedulable", "")
			for name, node := range a.Snapshot.Kubernetes.Nodes {
				node.Ready = false
				a.Snapshot.Kubernetes.Nodes[name] = node
			}
		}},
		{name: "somebody's own pod", lasts: time.Hour, change: func(a *altered) {
			a.Snapshot.Kubernetes.Pods = append(a.Snapshot.Kubernetes.Pods,
				snapshot.Pod{Namespace: "kube-system", Name: "theirs-x", Workload: "kube-system/theirs", Reason: "CrashLoopBackOff"})
		}},
		{name: "an old refusal", lasts: time.Hour, change: func(a *altered) {
			a.Snapshot.Kubernetes.Warnings = []snapshot.KubeEvent{{Namespace: "kube-system", Kind: "DaemonSet", Name: "cilium", Reason: "FailedCreate"}}
		}},
		{name: "our own pending release", lasts: time.Hour, change: func(a *altered) {
			a.Snapshot.Kubernetes.Releases[ciliumPod] = snapshot.Release{Revision: 2, Status: "pending-upgrade", Digest: "ours"}
		}},
		{name: "disks that are attached, with too few replicas", lasts: time.Hour, says: "two of three", change: func(a *altered) {
			delete(a.Record.Steps, steps.Preflight.Name())
			a.Snapshot.Preflight = &harvester.Preflight{
				Network:    harvester.Network{Found: true, Ready: true},
				Image:      harvester.Image{Found: true, Imported: true},
				Shortfalls: []harvester.Shortfall{{Degraded: true, Message: "two of three replicas"}},
			}
		}},
		{name: "a process that is still connecting", lasts: time.Minute, change: func(a *altered) {
			a.Snapshot.Nodes, a.Snapshot.Kubernetes = nil, snapshot.Kubernetes{}
		}},
	})
}

func TestAddonFaults(t *testing.T) {
	const long = 4 * time.Minute
	testAlterations(t, []alteration{
		{name: "a broken CNI hides the rest", lasts: long, want: AddonUnhealthy, says: "kube-system/cilium-", change: func(a *altered) {
			a.fail(ciliumPod, everyPod, "CrashLoopBackOff", "")
			a.fail(injector, 1, "CrashLoopBackOff", "")
		}},
		{name: "a pod that waits for another's image", lasts: long, want: ImagePullFailed, says: "example.org does not have it", change: func(a *altered) {
			a.fail("longhorn-system/longhorn-manager", 1, "ImagePullBackOff", "example.org/app:1: not found")
			a.fail("longhorn-system/longhorn-driver-deployer", 1, "CrashLoopBackOff", "")
		}},
		{name: "a dead node hides its pods and its address", lasts: long, want: NodeDown, change: func(a *altered) {
			name := a.nodeName(3)
			node, vm := a.Snapshot.Nodes[name], a.Snapshot.Harvester.VMs[name]
			node.Talos = snapshot.Talos{Address: node.Talos.Address, Access: snapshot.TalosSilent, Since: a.Report.ObservedAt}
			node.Agent, vm.Running = snapshot.Agent{Error: "i/o timeout", Since: a.Report.ObservedAt}, false
			a.Snapshot.Nodes[name], a.Snapshot.Harvester.VMs[name] = node, vm
			a.eachNode(func(n *snapshot.Node) {
				for i, peer := range n.Agent.Report.Peers {
					n.Agent.Report.Peers[i].Alive = peer.Name != name
				}
			})
			a.fail(injector, 1, "CrashLoopBackOff", "")
			a.answers(a.Record.Spec.Network.LoadBalancerPool.Start)
		}},
		{name: "the coordinator crashes after the pivot", lasts: long, want: CoordinatorMissing, change: func(a *altered) {
			a.Snapshot.Local.Side, a.Snapshot.Standby = harvester.OwnerWorkstation, snapshot.Standby{Error: "connection refused"}
			a.fail(steps.CoordinatorWorkload, everyPod, "CrashLoopBackOff", "")
		}},
		{name: "ready between crashes", lasts: time.Second, want: AddonUnhealthy, says: "keeps crashing", change: func(a *altered) {
			a.Snapshot.Suspected = map[string]time.Time{"AddonUnhealthy/cert-manager": a.Report.ObservedAt.Add(-long)}
			a.pods(injector, 1, func(p *snapshot.Pod) { p.RestartedAt = a.Report.ObservedAt })
		}},
		{name: "one of two replicas", lasts: long, says: "keeps crashing", change: func(a *altered) { a.fail("kube-system/cilium-operator", 1, "CrashLoopBackOff", "") }},
		{name: "a Deployment's quota", lasts: time.Minute, want: PodsRefused, says: injector, change: func(a *altered) {
			k := &a.Snapshot.Kubernetes
			k.Pods = slices.DeleteFunc(k.Pods, func(p snapshot.Pod) bool { return p.Workload == injector })
			k.Warnings = []snapshot.KubeEvent{{Namespace: "cert-manager", Kind: "ReplicaSet", Name: "cert-manager-cainjector-5d9", Reason: "FailedCreate"}}
		}},
		{name: "Talos gives up on kubelet's image", want: ImagePullFailed, says: "ghcr.io does not have it", change: func(a *altered) {
			a.Snapshot.Nodes[a.nodeName(0)].Talos.Services["kubelet"] = snapshot.Service{
				State: "Failed", LastEvent: `Failed to run pre stage: failed to pull image "ghcr.io/siderolabs/kubelet:v1.34.99": not found`,
			}
		}},
		{name: "kubelet's image never comes", lasts: time.Minute, want: ImagePullFailed, says: "leaves open", change: func(a *altered) {
			a.eachNode(func(n *snapshot.Node) { n.Talos.Since = a.Report.ObservedAt.Add(-time.Hour) })
			a.Snapshot.Nodes[a.nodeName(0)].Talos.Services["kubelet"] = snapshot.Service{State: "Preparing"}
		}},
		{name: "a data volume on the system disk", want: VolumeNotReady, says: "/var/mnt/longhorn is on /dev/vda5, the system disk", change: func(a *altered) {
			volumes := a.Snapshot.Nodes[a.nodeName(3)].Agent.Report.Volumes
			i := slices.IndexFunc(volumes, func(v snapshot.Volume) bool { return v.ID == "u-longhorn" })
			volumes[i].Device, volumes[i].OnSystemDisk = "/dev/vda5", true
		}},
	})
}
