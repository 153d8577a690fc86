package scenarios

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// TestHA is the one full run of an HA cluster in `make test`.
func TestHA(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := operator.NewAsWritten(t, lab, operator.Guide(t, "ha"))

	plan := cluster.Report(0, "plan", "-f", cluster.File)
	if vms := lab.Harvester("get", "vm,pvc,lease", "-o", "name"); len(plan.Changes) == 0 || vms != "" {
		t.Fatalf("plan listed %d changes and left %q on Harvester, want some and nothing", len(plan.Changes), vms)
	}

	began := time.Now()
	run := cluster.Up()
	report := run.Ready()
	t.Logf("Ready after %s", time.Since(began).Round(time.Second))
	if shown := run.BlockersShown(); len(shown) > 0 {
		t.Errorf("a healthy run showed the blockers %v", shown)
	}
	cluster.Record("Healthy")

	t.Run("the real tools agree with status", func(t *testing.T) { toolsAgree(t, cluster.For(t)) })
	t.Run("the platform is there", func(t *testing.T) { expectPlatform(t, cluster.For(t)) })
	t.Run("etcd was bootstrapped once", func(t *testing.T) { oneBootstrap(t, cluster.For(t)) })
	t.Run("control planes are on different hosts", func(t *testing.T) {
		hosts := map[string]bool{}
		for i := range 3 {
			hosts[lab.For(t).Harvester("get", "vmi", cluster.ControlPlane(i), "-o", "jsonpath={.status.nodeName}")] = true
		}
		if len(hosts) != 3 {
			t.Errorf("hosts = %v, want three", hosts)
		}
	})
	t.Run("doctor finds nothing wrong with its VMs and disks", func(t *testing.T) {
		if found := cluster.For(t).Report(0, "doctor", "--kubeconfig", lab.HarvesterKubeconfig()).Findings; len(found) > 0 {
			t.Errorf("doctor found %v on a healthy Harvester", found)
		}
	})
	t.Run("the cluster serves metrics", func(t *testing.T) {
		expectMetrics(t, cluster.For(t), report.MetricsURL,
			`furrow_vip_holders{cluster="`+cluster.Name+`"} 1`, `state="done",step="pivot"} 1`,
			`furrow_agent_report_age_seconds{`, `furrow_step_start_time_seconds{`, `state="ready",volume="longhorn"} 1`)
	})
	t.Run("a second up changes nothing", func(t *testing.T) { secondUpChangesNothing(t, cluster.For(t)) })
	t.Run("status and the resource are live", func(t *testing.T) { statusIsLive(t, cluster.For(t)) })
}

func toolsAgree(t *testing.T, cluster *operator.Cluster) {
	report := cluster.Status()
	var nodes, voters []string
	holders := 0
	for _, node := range report.Nodes {
		if !node.Agent.Connected {
			t.Errorf("the agent of %s is not connected", node.Name)
		}
		nodes = append(nodes, fmt.Sprintf("%s %s %s", node.Name, node.Address, map[bool]string{true: "True", false: "False"}[node.Ready]))
		if node.Etcd == "voter" {
			voters = append(voters, node.Name)
		}
		if node.HoldsVIP {
			holders++
		}
	}
	listed := cluster.Kubectl("get", "nodes", "-o", `jsonpath={range .items[*]}{.metadata.name} `+
		`{.status.addresses[?(@.type=="InternalIP")].address} {.status.conditions[?(@.type=="Ready")].status}{"\n"}{end}`)
	if diff := cmp.Diff(strings.Split(listed, "\n"), nodes); diff != "" || strings.Contains(listed, "False") || holders != 1 {
		t.Errorf("%d VIP holders; nodes (-kubectl +status):\n%s%s", holders, diff, listed)
	}
	if diff := cmp.Diff(etcdVoters(cluster), voters); diff != "" || len(voters) == 0 {
		t.Errorf("etcd voters %v (-talosctl +status):\n%s", voters, diff)
	}

	releases := helmReleases(t, cluster)
	for _, name := range []string{"cert-manager", "cilium", "longhorn", "metallb", "traefik"} {
		if !strings.HasPrefix(releases[name], "deployed") || report.Step(name).State != "done" {
			t.Errorf("%s: helm says %q and status says %q", name, releases[name], report.Step(name).State)
		}
	}
}

func etcdVoters(cluster *operator.Cluster) []string {
	var voters []string
	for line := range strings.Lines(cluster.Talosctl("etcd", "members")) {
		if fields := strings.Fields(line); fields[len(fields)-1] == "false" {
			voters = append(voters, fields[2])
		}
	}
	slices.Sort(voters)
	return voters
}

// helmReleases maps each release's name to its status and revision.
func helmReleases(t *testing.T, cluster *operator.Cluster) map[string]string {
	t.Helper()
	var listed []struct{ Name, Status, Revision string }
	if err := json.Unmarshal([]byte(cluster.Helm("list", "-A", "--all", "-o", "json")), &listed); err != nil {
		t.Fatal(err)
	}
	releases := map[string]string{}
	for _, release := range listed {
		releases[release.Name] = release.Status + " " + release.Revision
	}
	return releases
}

func expectMetrics(t *testing.T, cluster *operator.Cluster, url string, wanted ...string) {
	t.Helper()
	get := func(path string) string {
		return cluster.Lab.MustRun(labtest.Workstation, "curl", "--fail", "--silent", "--show-error", "--noproxy", "*", strings.TrimSuffix(url, "/metrics")+path)
	}
	for _, path := range []string{"/healthz", "/readyz"} {
		if got := get(path); got != "ok" {
			t.Errorf("%s = %q, want ok", path, got)
		}
	}
	metrics := get("/metrics")
	for _, series := range wanted {
		if !strings.Contains(metrics, series) {
			t.Errorf("the metrics lack %s", series)
		}
	}
}

// named lists the lab's events of that name.
func named(lab *labtest.Lab, name string) []events.Event {
	return slices.DeleteFunc(lab.Events(), func(e events.Event) bool { return e.Name != name })
}

func oneBootstrap(t *testing.T, cluster *operator.Cluster) {
	bootstraps, splits := named(cluster.Lab, "etcd-bootstrapped"), named(cluster.Lab, "etcd-split")
	if len(bootstraps) != 1 || bootstraps[0].Subject != cluster.ControlPlane(0) || len(splits) > 0 {
		t.Errorf("bootstraps = %v and splits = %v, want one on the first control plane", bootstraps, splits)
	}
}

// writes lists the requests that changed Harvester or a Talos node.
func writes(lab *labtest.Lab) []events.Event {
	return slices.DeleteFunc(lab.Events(), func(e events.Event) bool {
		changing := []string{"create", "update", "patch", "delete", "ApplyConfiguration", "Bootstrap", "Reboot", "Reset"}
		onlyAsks := strings.HasSuffix(e.Detail, "dry-run") || e.Subject == "selfsubjectaccessreviews"
		return e.Kind != events.Request || !slices.Contains(changing, e.Name) || onlyAsks
	})
}

func secondUpChangesNothing(t *testing.T, cluster *operator.Cluster) {
	// The coordinator's release of the Lease is the last write of the first run.
	labtest.Eventually(t, operator.Patience, func() error {
		if holder := cluster.Lab.Harvester("get", "lease", "furrow-"+cluster.Name, "-o", "jsonpath={.spec.holderIdentity}"); holder != "" {
			return fmt.Errorf("%s still holds the Lease", holder)
		}
		return nil
	})
	generations := func() string {
		return cluster.Kubectl("get", "furrowclusters,daemonsets,deployments", "-A", "-o", "jsonpath={.items[*].metadata.generation}")
	}
	written, releases, objects := writes(cluster.Lab), helmReleases(t, cluster), generations()

	if plan := cluster.Report(0, "plan", "-f", cluster.File); len(plan.Changes) > 0 {
		t.Errorf("plan would still change %v", plan.Changes)
	}
	cluster.Up().Ready()

	if more := writes(cluster.Lab)[len(written):]; len(more) > 0 || len(written) == 0 {
		t.Errorf("the first up made %d writes, and the second these: %v", len(written), more)
	}
	if diff := cmp.Diff(releases, helmReleases(t, cluster)); diff != "" {
		t.Errorf("releases changed:\n%s", diff)
	}
	if now := generations(); now != objects {
		t.Errorf("generations went from %s to %s", objects, now)
	}
}

// statusIsLive stops an agent while no furrow runs on the workstation, and looks in both places.
func statusIsLive(t *testing.T, cluster *operator.Cluster) {
	awaitResource := func(want string) {
		labtest.Eventually(t, operator.Patience, func() error {
			row := strings.Fields(cluster.Kubectl("get", "furrowclusters", "-n", "furrow-system", "--no-headers"))
			if got := strings.Join(row[:min(5, len(row))], " "); got != cluster.Name+" "+want {
				return fmt.Errorf("kubectl get shows %q, want %q", got, want)
			}
			return nil
		})
	}
	awaitResource("Ready cluster 5/5 5/5")
	cluster.Lab.AddFault("agent-killed=" + cluster.Worker(1))
	awaitResource("Ready cluster 5/5 4/5")
	cluster.Await("the agent to be shown as silent", func(r operator.Report) bool { return !r.Node(cluster.Worker(1)).Agent.Connected })
}
