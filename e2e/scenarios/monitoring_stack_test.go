//go:build e2e

package scenarios

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

// These are on the loopback of the lab's workstation.
const (
	workstationMetrics  = "127.0.0.1:9471"
	prometheusAddress   = "127.0.0.1:9090"
	alertmanagerAddress = "127.0.0.1:9093"
	webhookAddress      = "127.0.0.1:9099"
)

const prometheusConfig = `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs: [{job_name: furrow, static_configs: [{targets: [%s]}]}]
`

const alertmanagerConfig = `
route: {receiver: webhook, group_by: ["..."], group_wait: 1s, group_interval: 2s}
receivers: [{name: webhook, webhook_configs: [{url: "http://%s/", send_resolved: true}]}]
`

// monitor is Prometheus with the shipped rules, Alertmanager, and a webhook.
type monitor struct {
	lab     *labtest.Lab
	began   time.Time
	webhook *labtest.Process
}

type webhookAlert struct {
	Status              string
	Labels, Annotations map[string]string
}

func needMonitoringPrograms(t *testing.T) {
	for _, program := range []string{"prometheus", "prometheus-alertmanager", "chromium"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
			t.Fatal(err)
		} else if err != nil {
			t.Skipf("%s is missing: e2e/tools.sh monitoring installs it", program)
		}
	}
}

func startMonitor(t *testing.T, lab *labtest.Lab, targets ...string) *monitor {
	dir := t.TempDir()
	start := func(args ...string) *labtest.Process {
		process := lab.Start(labtest.Workstation, args...)
		t.Cleanup(func() {
			if result := process.Kill(); t.Failed() {
				t.Logf("%s said:\n%s%s", args[0], result.Stdout, result.Stderr)
			}
		})
		return process
	}
	configFlag := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return "--config.file=" + filepath.Join(dir, name)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	rules := filepath.Join(labtest.Root(t), "metrics", "alerts.yaml")
	start("prometheus", "--web.listen-address="+prometheusAddress, "--storage.tsdb.path="+filepath.Join(dir, "series"),
		configFlag("prometheus.yaml", fmt.Sprintf(prometheusConfig, rules, alertmanagerAddress, `"`+strings.Join(targets, `", "`)+`"`)))
	start("prometheus-alertmanager", "--web.listen-address="+alertmanagerAddress, "--cluster.listen-address=", "--storage.path="+filepath.Join(dir, "alerts"),
		configFlag("alertmanager.yaml", fmt.Sprintf(alertmanagerConfig, webhookAddress)))
	return &monitor{lab: lab, began: time.Now(), webhook: start("env", "FURROW_BE_WEBHOOK=1", self, "-test.run=^TestWebhookProcess$")}
}

// TestWebhookProcess is no test: startMonitor runs it inside the lab, where it prints each request's body on a line.
func TestWebhookProcess(t *testing.T) {
	if os.Getenv("FURROW_BE_WEBHOOK") == "" {
		t.Skip("only TestMonitoring runs this")
	}
	t.Fatal(http.ListenAndServe(webhookAddress, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			fmt.Println(strings.TrimSpace(string(body)))
		}
	})))
}

// received lists every alert that has reached the webhook.
func (m *monitor) received(t *testing.T) (alerts []webhookAlert) {
	t.Helper()
	for line := range strings.Lines(m.webhook.Stdout()) {
		var notification struct{ Alerts []webhookAlert }
		if err := json.Unmarshal([]byte(line), &notification); err != nil && strings.HasSuffix(line, "\n") {
			t.Fatalf("the webhook printed %q: %v", line, err)
		}
		alerts = append(alerts, notification.Alerts...)
	}
	return alerts
}

// await waits for FurrowBlocked with that code to reach the webhook as "firing" or "resolved".
func (m *monitor) await(t *testing.T, code, status string) (found webhookAlert) {
	t.Helper()
	began := time.Now()
	labtest.Eventually(t, 2*time.Minute, func() error {
		alerts := m.received(t)
		for _, found = range alerts {
			if found.Labels["alertname"] == "FurrowBlocked" && found.Labels["code"] == code && found.Status == status {
				return nil
			}
		}
		return fmt.Errorf("%s is not %s; the webhook got %+v", code, status, alerts)
	})
	t.Logf("%s reached the webhook as %s after %s", code, status, time.Since(began).Round(time.Second))
	return found
}
