//go:build e2e

package scenarios

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
	"github.com/furrow-dev/furrow/e2e/internal/programs"
)

// verification is the JSON of `furrow verify`.
type verification struct {
	Checks []struct {
		Name, State, Summary, Remedy string
		Evidence                     []struct{ Source, Fact string }
	}
	Failover struct {
		From, To   string
		GapSeconds float64
	}
}

func runVerify(t *testing.T, cluster *operator.Cluster, exitCode int, args ...string) (v verification) {
	t.Helper()
	result := cluster.For(t).Furrow(exitCode, append([]string{"verify", cluster.Name, "-o", "json"}, args...)...)
	if err := json.Unmarshal([]byte(result.Stdout), &v); err != nil {
		t.Fatalf("standard output is not one JSON object: %v\n%s", err, result.Stdout)
	}
	for _, check := range v.Checks {
		t.Logf("%s %s: %s %v", check.State, check.Name, check.Summary, check.Evidence)
	}
	return v
}

// expect wants a check to have ended in a state, with each phrase in its summary or evidence.
func (v verification) expect(t *testing.T, name, state string, phrases ...string) {
	t.Helper()
	for _, check := range v.Checks {
		if check.Name != name {
			continue
		}
		said := check.Summary
		for _, evidence := range check.Evidence {
			said += "\n" + evidence.Fact
		}
		if check.State != state || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(said, p) }) {
			t.Errorf("%s is %s, want %s with %q:\n%s", name, check.State, state, phrases, said)
		}
		if state == "failed" && (len(check.Evidence) == 0 || check.Remedy == "") {
			t.Errorf("%s failed without evidence or without a fix", name)
		}
		return
	}
	t.Errorf("there is no check %s", name)
}

// expectFailover holds the report against the lab's own log of who held the VIP when.
func (v verification) expectFailover(t *testing.T, cluster *operator.Cluster) {
	t.Helper()
	v.expect(t, "failover", "passed")
	var released, claimed time.Time
	for _, event := range cluster.Lab.Events() {
		switch {
		case event.Name == "vip-released" && strings.Contains(event.Subject+event.Detail, v.Failover.From):
			released = event.Time
		case (event.Name == "vip-claimed" || event.Name == "vip-acquired") && strings.Contains(event.Subject+event.Detail, v.Failover.To):
			claimed = event.Time
		}
	}
	unheld := claimed.Sub(released).Seconds()
	t.Logf("%+v; no node held the VIP for %.2f s", v.Failover, unheld)
	if v.Failover.From == v.Failover.To || released.IsZero() || claimed.IsZero() || v.Failover.GapSeconds < unheld-0.5 {
		t.Errorf("failover = %+v, but the lab saw the VIP released at %v and claimed at %v", v.Failover, released, claimed)
	}
}

func testObjects(cluster *operator.Cluster) string {
	notStewards := `jsonpath={.items[?(@.spec.claimRef.namespace!="steward-system")].metadata.name}`
	return cluster.Kubectl("get", "namespaces", "-l", "furrow.dev/verify", "-o", "name") + cluster.Kubectl("get", "pv", "-o", notStewards)
}

func TestVerifyHA(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := operator.New(t, lab, operator.Guide(t, "ha"))
	cluster.Up().Ready()
	cluster.Kubectl("taint", "node", cluster.Worker(1), "pool=gpu:NoSchedule")

	v := runVerify(t, cluster, 0, "--failover")
	for _, name := range []string{"api", "nodes", "vip", "addon/kube-vip", "addon/longhorn", "pool", "service", "ingress", "cleanup"} {
		v.expect(t, name, "passed")
	}
	v.expect(t, "pod-network", "passed", "20 paths")
	v.expect(t, "volume", "passed", cluster.Worker(0), cluster.Worker(1))
	v.expectFailover(t, cluster)
	if left := testObjects(cluster); left != "" {
		t.Errorf("verify left %s", left)
	}

	t.Run("large packets are lost", func(t *testing.T) {
		// Only of pods, whose packets the node forwards: its kubelet must go on working.
		program, err := programs.Find("nft")
		if err != nil {
			t.Fatal(err)
		}
		nft := func(rules string) { lab.For(t).MustRun(cluster.Worker(1), program, rules) }
		nft("add table ip lossy { chain forward { type filter hook forward priority -200; tcp sport 8080 ip length > 1400 drop; }; }")
		defer nft("delete table ip lossy")
		runVerify(t, cluster, 4, "--only", "pod-network").expect(t, "pod-network", "failed", "8 of 20 paths", "to the pod on "+cluster.Worker(1))
	})
	t.Run("a control plane is down", func(t *testing.T) {
		down := v.Failover.From
		lab.AddFault("unplugged=" + down)
		cluster.For(t).Kubectl("wait", "--for=condition=Ready=Unknown", "--timeout=3m", "node/"+down)
		broken := runVerify(t, cluster, 4, "--only", "nodes,vip", "--failover", "--timeout", "5s")
		broken.expect(t, "nodes", "failed", down+" is not Ready")
		broken.expect(t, "vip", "passed", v.Failover.To)
		broken.expect(t, "failover", "failed", "refused", down)
	})
}

func TestVerifyTalosVIP(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := operator.New(t, lab, operator.Guide(t, "ha"), "network.vipMode: talos",
		"cluster.workers: null", "addons.storage.type: none", "addons.loadBalancer.type: none")
	cluster.Up().Ready()
	verifyTalosVIP(t, cluster)
}

// verifyTalosVIP moves Talos's own VIP on a cluster with neither storage nor a load balancer.
func verifyTalosVIP(t *testing.T, cluster *operator.Cluster) {
	v := runVerify(t, cluster, 0, "--failover")
	v.expectFailover(t, cluster)
	for _, name := range []string{"pool", "console", "volume", "ingress"} {
		v.expect(t, name, "skipped", "has no")
	}
}

func verifyOneNode(t *testing.T, cluster *operator.Cluster) {
	if said := cluster.Furrow(2, "verify", cluster.Name, "--failover").Stderr; !strings.Contains(said, "one control plane") {
		t.Errorf("--failover on one node: %s", said)
	}

	interrupted := startVerifyPods(t, cluster)
	interrupted.Signal(os.Interrupt)
	if result := interrupted.Wait(); result.ExitCode != 1 || !strings.Contains(result.Stdout, "Kubernetes is removing namespace") {
		t.Errorf("after an interrupt: %+v", result)
	}
	cluster.Kubectl("wait", "--for=delete", "--timeout=3m", "namespace", "-l", "furrow.dev/verify")
	startVerifyPods(t, cluster).Kill()

	v := runVerify(t, cluster, 0)
	v.expect(t, "console", "passed", "answers on")
	v.expect(t, "addon/butler-crds", "passed")
	v.expect(t, "addon/cluster-api", "passed", "1 workload ready")
	v.expect(t, "addon/gateway-api", "passed", "objects present")
	v.expect(t, "pod-network", "skipped", "one node")
	v.expect(t, "cleanup", "passed", "1 earlier run")
	if left := testObjects(cluster); left != "" {
		t.Errorf("verify left %s", left)
	}
}

// startVerifyPods returns a run that has pods and a claim.
func startVerifyPods(t *testing.T, cluster *operator.Cluster) *labtest.Process {
	run := cluster.Start("verify", cluster.Name, "--only", "volume,service")
	labtest.Eventually(t, operator.Patience, func() error {
		if cluster.Kubectl("get", "pods", "-A", "-l", "furrow.dev/verify-job=write", "-o", "name") == "" {
			return errors.New("no test pod writes a volume")
		}
		return nil
	})
	return run
}

// verifyBreakage breaks what each check looks at, and leaves the cluster broken.
func verifyBreakage(t *testing.T, cluster *operator.Cluster) {
	lab := cluster.Lab
	lab.AddFault("volume-loses-data")
	runVerify(t, cluster, 4, "--only", "volume").expect(t, "volume", "failed", "could not read the volume")
	lab.ClearFault("volume-loses-data")

	cluster.Kubectl("-n", "cert-manager", "scale", "deployment/cert-manager", "--replicas=0")
	cluster.Kubectl("-n", "butler-system", "delete", "secret", "butler-console-admin")
	cluster.Kubectl("-n", "metallb-system", "delete", "l2advertisement", "default")
	cluster.Kubectl("-n", "longhorn-system", "scale", "deployment/longhorn-driver-deployer", "--replicas=0")
	cluster.Kubectl("-n", "capk-system", "delete", "service", "capk-webhook-service")
	cluster.Kubectl("-n", "traefik", "scale", "deployment/traefik", "--replicas=0")
	cluster.Kubectl("-n", "traefik", "wait", "--for=delete", "--timeout=1m", "pods", "--all")
	lab.AddFault("addon-crashes=cilium")
	cluster.Kubectl("-n", "kube-system", "wait", "--for=jsonpath={.status.numberReady}=0", "--timeout=1m", "daemonset/cilium")
	v := runVerify(t, cluster, 4, "--timeout", "25s")
	v.expect(t, "addon/capi-kubevirt", "failed", "Service capk-system/capk-webhook-service does not exist")
	v.expect(t, "addon/cert-manager", "failed", "wants no pod")
	v.expect(t, "addon/cilium", "failed", "0 of 1 pods ready")
	v.expect(t, "addon/metallb", "failed", "L2Advertisement metallb-system/default does not exist")
	v.expect(t, "pool", "failed", "nothing advertises")
	v.expect(t, "console", "failed", "no admin password")
	v.expect(t, "service", "failed", "to the Service")
	v.expect(t, "volume", "failed", "does not bind")
	v.expect(t, "ingress", "failed", "does not answer")
	v.expect(t, "nodes", "passed")

	cluster.Kubectl("create", "namespace", "furrow-verify-held")
	cluster.Kubectl("patch", "namespace", "furrow-verify-held", "-p", `{"metadata":{"labels":{"furrow.dev/verify":"true"},"finalizers":["example.com/hold"]}}`)
	lab.AddFault("address-taken=" + singleVIP)
	cluster.Await("the stranger to be heard", func(r operator.Report) bool {
		return slices.ContainsFunc(r.Findings, func(f operator.Finding) bool { return f.Code == "VIPConflict" })
	})
	v = runVerify(t, cluster, 4, "--only", "vip", "--timeout", "5s")
	v.expect(t, "cleanup", "failed", "furrow-verify-held is Terminating")
	v.expect(t, "vip", "failed", "another machine", strangerMAC)

	lab.AddFault("port-blocked=6443")
	v = runVerify(t, cluster, 4, "--timeout", "5s")
	v.expect(t, "api", "failed", "answers")
	v.expect(t, "volume", "skipped", "does not answer")
}
