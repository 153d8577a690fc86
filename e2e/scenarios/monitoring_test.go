//go:build e2e

package scenarios

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// TestMonitoring follows one node past two stuck steps with a real Prometheus, Alertmanager and
// Chromium, and explains bundles from both sides of the pivot.
func TestMonitoring(t *testing.T) {
	needMonitoringPrograms(t)
	const vipTaken, poolTaken = "address-taken=" + singleVIP, "address-taken=10.40.0.240"
	lab := labtest.Start(t, labtest.Options{Faults: []string{vipTaken}})
	cluster := operator.New(t, lab, operator.Example(t, "single-node"))
	run := cluster.Up("--metrics-address", workstationMetrics)
	cluster.AwaitFinding("VIPConflict")
	monitor := startMonitor(t, lab, workstationMetrics, cluster.Status().Nodes[0].Address+":9471")

	alert := monitor.await(t, "VIPConflict", "firing")
	if alert.Labels["cluster"] != cluster.Name || !strings.HasSuffix(alert.Annotations["runbook_url"], "runbook.md#vipconflict") {
		t.Errorf("the webhook got %+v, want the cluster's name and the code's anchor", alert)
	}
	t.Run("a bundle of the stuck run", func(t *testing.T) {
		bundleExplains(t, cluster.For(t), 4, "talos/"+cluster.ControlPlane(0)+"/kubelet.log")
	})

	// The second fault keeps `up` running, so the alert resolves by the fix and not by the process's end.
	lab.AddFault(poolTaken)
	lab.ClearFault(vipTaken)
	monitor.await(t, "VIPConflict", "resolved")
	cluster.AwaitFinding("PoolConflict")
	cluster.AwaitStep("cert-manager")
	cluster.AwaitStep("longhorn")
	t.Run("the page of the stuck run", func(t *testing.T) { pageOfAStuckRun(t, cluster.For(t)) })

	lab.ClearFault(poolTaken)
	report := run.Ready()
	t.Run("the page of the cluster", func(t *testing.T) { pageOfAReadyCluster(t, cluster.For(t), report) })
	t.Run("a bundle of the cluster", func(t *testing.T) {
		bundleExplains(t, cluster.For(t), 0, "talos/"+cluster.ControlPlane(0)+"/etcd.log", "pods/furrow-agent-"+cluster.ControlPlane(0)+".log",
			"pods/"+cluster.For(t).Kubectl("get", "pods", "-n", "furrow-system", "-o", "jsonpath={.items[0].metadata.name}")+".log")
	})
	t.Run("each dashboard query gets data", func(t *testing.T) { dashboardGetsData(t, monitor, cluster.Name) })
	for _, alert := range monitor.received(t) {
		if alert.Labels["alertname"] != "FurrowBlocked" {
			t.Errorf("a false alarm: %+v", alert)
		}
	}
}

func dashboardGetsData(t *testing.T, monitor *monitor, cluster string) {
	labtest.Eventually(t, time.Minute, func() error {
		return monitor.query(t, "query", `up{instance!="`+workstationMetrics+`"} and on (instance) furrow_cluster_info{phase="Ready"}`)
	})
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct {
				Expr    string
				Instant bool
			}
		}
	}
	data, err := os.ReadFile(filepath.Join(labtest.Root(t), "metrics", "dashboard.json"))
	if err == nil {
		err = json.Unmarshal(data, &dashboard)
	}
	if err != nil {
		t.Fatal(err)
	}
	asked := 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			kind := "query_range"
			if target.Instant {
				kind = "query"
			}
			if err := monitor.query(t, kind, strings.ReplaceAll(target.Expr, "$cluster", cluster)); err != nil {
				t.Errorf("panel %q: %v", panel.Title, err)
			}
			asked++
		}
	}
	if t.Log(asked, "queries"); asked == 0 {
		t.Error("the dashboard has no queries")
	}
}

// query asks Prometheus for now ("query") or for the whole run ("query_range"). No data is an error.
func (m *monitor) query(t *testing.T, kind, expr string) error {
	t.Helper()
	answer := m.lab.For(t).Run(labtest.Workstation, "curl", "--silent", "--show-error", "--noproxy", "*",
		"--data-urlencode", "query="+expr, "--data", fmt.Sprintf("start=%d&end=%d&step=1", m.began.Unix(), time.Now().Unix()),
		"http://"+prometheusAddress+"/api/v1/"+kind)
	var decoded struct {
		Data struct{ Result []json.RawMessage }
	}
	if err := json.Unmarshal([]byte(answer.Stdout), &decoded); err != nil || len(decoded.Data.Result) == 0 {
		return fmt.Errorf("%s gives no data: %s%s", expr, answer.Stdout, answer.Stderr)
	}
	return nil
}
