package bench

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/events"
)

// The events that the benchmark adds to the lab's own.
const (
	runBegan    = "run-began"
	runReady    = "run-ready"
	created     = "created"
	workerReady = "worker-ready"
	workloadUp  = "workload-ready"
)

// pattern picks events by name, subject and the start of their detail. An empty name stands for any request, an
// empty subject for any, and one that ends in a slash for all under it.
type pattern struct{ name, subject, detail string }

func (p pattern) matches(e events.Event) bool {
	named := e.Name == p.name || p.name == "" && e.Kind == events.Request
	about := p.subject == "" || e.Subject == p.subject || strings.HasSuffix(p.subject, "/") && strings.HasPrefix(e.Subject, p.subject)
	return named && about && strings.HasPrefix(e.Detail, p.detail) && !strings.HasSuffix(e.Detail, "dry-run")
}

// link is a request, and the conditions that allow it.
type link struct {
	after   []pattern
	request pattern
}

// delay runs from the last condition before the first such request, to that request. It also names that condition.
func (l link) delay(log []events.Event) (took time.Duration, cause string, err error) {
	i := slices.IndexFunc(log, l.request.matches)
	if i < 0 {
		return 0, "", fmt.Errorf("the log has no request %v", l.request)
	}
	allows := func(e events.Event) bool {
		return slices.ContainsFunc(l.after, func(p pattern) bool { return p.matches(e) })
	}
	for _, e := range slices.Backward(log[:i]) {
		if allows(e) {
			return log[i].Time.Sub(e.Time), e.Name, nil
		}
	}
	// The lab learns of some conditions by asking, and Furrow may have asked first.
	if late := slices.IndexFunc(log, allows); late >= 0 && log[late].Time.Sub(log[i].Time) < time.Second {
		return 0, log[late].Name, nil
	}
	return 0, "", fmt.Errorf("none of %v came before %v", l.after, l.request)
}

// stage is a place on the critical path. Its links run side by side, and the slowest counts.
type stage struct {
	name  string
	links []link
}

// afterCilium lists the namespaces of the addons that start when a worker is Ready.
func afterCilium() []string { return []string{"cert-manager", "longhorn-system", "metallb-system"} }

func addressed(node string) []pattern {
	return []pattern{{"vm-addresses", node, "10."}, {"maintenance", node, ""}}
}

func longhornProof() link {
	return link{[]pattern{{workloadUp, "longhorn-system/", ""}}, pattern{created, "claim/longhorn-system/", ""}}
}

// provisioning is the path up to the nodes' configs. The first node is the one that is bootstrapped.
func provisioning(nodes []string) []stage {
	vms, configs := stage{name: "start to VM created"}, stage{name: "address to config sent"}
	for _, node := range nodes {
		vms.links = append(vms.links, link{[]pattern{{name: runBegan}}, pattern{"create", "virtualmachines/" + node, ""}})
		configs.links = append(configs.links, link{addressed(node), pattern{"ApplyConfiguration", node, ""}})
	}
	return []stage{vms, configs}
}

func criticalPath(nodes []string) []stage {
	first, addons := nodes[0], stage{name: "worker Ready to addons' workloads created"}
	for _, namespace := range afterCilium() {
		addons.links = append(addons.links, link{[]pattern{{name: workerReady}}, pattern{created, "workload/" + namespace + "/", ""}})
	}
	return append(provisioning(nodes),
		stage{"kubelet to bootstrap sent", []link{{
			[]pattern{{"time-synced", first, ""}, {"volume-mounted", first, "EPHEMERAL"}, {"service-started", first, "kubelet"}},
			pattern{"Bootstrap", first, ""},
		}}},
		stage{"API to kube-vip created", []link{{[]pattern{{"api-server-ready", first, ""}}, pattern{created, "workload/kube-system/kube-vip", ""}}}},
		addons,
		stage{"MetalLB to Traefik created, or Longhorn to its claim", []link{
			{[]pattern{{workloadUp, "metallb-system/", ""}}, pattern{created, "workload/traefik/", ""}}, longhornProof(),
		}},
		stage{"last condition to Ready", []link{{
			[]pattern{{name: workloadUp}, {name: "node-ready"}, {name: "etcd-member-joined"}, {name: "longhorn-volume-provisioned"}, {name: "address-announced"}},
			pattern{name: runReady},
		}}},
	)
}

func (s stage) delay(log []events.Event) (slowest time.Duration, err error) {
	for _, l := range s.links {
		took, _, err := l.delay(log)
		if err != nil {
			return 0, fmt.Errorf("time %s: %w", s.name, err)
		}
		slowest = max(slowest, took)
	}
	return slowest, nil
}

// reactions times each watched signal whose action's first request the log shows.
func reactions(log []events.Event, nodes []string, client string) (delays []time.Duration, err error) {
	links := []link{longhornProof()}
	for _, namespace := range afterCilium() {
		links = append(links, link{[]pattern{{name: workerReady}}, pattern{created, "namespace/" + namespace, ""}})
	}
	for _, node := range nodes {
		links = append(links, link{addressed(node), pattern{"", node, "from " + client}})
	}
	for _, l := range links {
		took, cause, err := l.delay(log)
		if err != nil {
			return nil, err
		}
		// A port that opens cannot be watched.
		if cause != "maintenance" {
			delays = append(delays, took)
		}
	}
	return delays, nil
}
