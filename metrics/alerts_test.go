package metrics_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

var update = flag.Bool("update", false, "rewrite prometheus-rule.yaml from alerts.yaml")

const runbookURL = "https://github.com/furrow-dev/furrow/blob/main/docs/runbook.md#"

type alert struct {
	Alert, For          string
	Labels, Annotations map[string]string
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func alerts(t *testing.T) (all []alert) {
	for _, group := range decode[struct{ Groups []struct{ Rules []alert } }](t, read(t, "alerts.yaml")).Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		t.Fatal("alerts.yaml has no rules")
	}
	return all
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("promtool is missing: e2e/tools.sh monitoring installs it")
	}
	if out, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

func TestAlertCases(t *testing.T) { promtool(t, "test", "rules", "alerts_test.yaml") }

func TestEveryAlertHasAFiringAndASilentCase(t *testing.T) {
	type check struct {
		Alertname string
		Expected  []struct{} `yaml:"exp_alerts"`
	}
	firing, silent := map[string]bool{}, map[string]bool{}
	for _, test := range decode[struct {
		Tests []struct {
			Checks []check `yaml:"alert_rule_test"`
		}
	}](t, read(t, "alerts_test.yaml")).Tests {
		for _, c := range test.Checks {
			if len(c.Expected) > 0 {
				firing[c.Alertname] = true
			} else {
				silent[c.Alertname] = true
			}
		}
	}
	for _, a := range alerts(t) {
		if !firing[a.Alert] || !silent[a.Alert] {
			t.Errorf("%s: firing case: %t, silent case: %t; want both", a.Alert, firing[a.Alert], silent[a.Alert])
		}
	}
}

func TestEveryAlertIsDocumented(t *testing.T) {
	doc := read(t, "../docs/metrics.md")
	for _, a := range alerts(t) {
		rows := matches("(?m)^(\\| `"+a.Alert+"` .*)$", doc)
		if want := fmt.Sprintf("| %s | %s |", a.For, a.Labels["severity"]); len(rows) != 1 || !strings.Contains(rows[0], want) {
			t.Errorf("docs/metrics.md has %q for %s, want one row with %q", rows, a.Alert, want)
		}
	}
}

func TestEveryAnchorIsInTheRunbook(t *testing.T) {
	anchors := matches(`runbook\.md#(\w+)`, read(t, "../docs/metrics.md"))
	for _, a := range alerts(t) {
		anchor, ok := strings.CutPrefix(a.Annotations["runbook_url"], runbookURL)
		switch {
		case !ok:
			t.Errorf("%s has no runbook_url that starts with %s", a.Alert, runbookURL)
		case anchor != "{{ $labels.code | toLower }}": // the runbook has a heading for every code
			anchors = append(anchors, anchor)
		}
	}
	headings := matches(`(?m)^#+ (\w+)$`, strings.ToLower(read(t, "../docs/runbook.md")))
	for _, anchor := range anchors {
		if !slices.Contains(headings, anchor) {
			t.Errorf("docs/runbook.md has no heading for #%s", anchor)
		}
	}
}

func TestPrometheusRuleHoldsThePlainRules(t *testing.T) {
	_, groups, _ := strings.Cut(read(t, "alerts.yaml"), "\ngroups:")
	want := `# Made from alerts.yaml by: go test ./metrics -update
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: furrow
  namespace: furrow-system
  labels: {app.kubernetes.io/name: furrow}
spec:
`
	for line := range strings.Lines("groups:" + groups) {
		want += strings.TrimRight("  "+line, " \n") + "\n"
	}
	if *update {
		if err := os.WriteFile("prometheus-rule.yaml", []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(want, read(t, "prometheus-rule.yaml")); diff != "" {
		t.Errorf("prometheus-rule.yaml is stale; run go test ./metrics -update (-want +got):\n%s", diff)
	}
}

func TestServiceMonitorSelectsTheService(t *testing.T) {
	type object struct {
		Kind     string
		Metadata struct {
			Name, Namespace string
			Labels          map[string]string
		}
		Spec struct {
			Selector struct {
				MatchLabels map[string]string `yaml:"matchLabels"`
			}
			Ports     []struct{ Name string }
			Endpoints []struct{ Port string }
		}
	}
	var service object
	for document := range strings.SplitSeq(read(t, "../manifests/coordinator/access.yaml"), "\n---\n") {
		if o := decode[object](t, document); o.Kind == "Service" {
			service = o
		}
	}
	monitor := decode[object](t, read(t, "service-monitor.yaml"))
	if monitor.Metadata.Namespace != service.Metadata.Namespace || !cmp.Equal(monitor.Spec.Selector.MatchLabels, service.Metadata.Labels) ||
		!slices.Contains(service.Spec.Ports, struct{ Name string }{monitor.Spec.Endpoints[0].Port}) {
		t.Errorf("the ServiceMonitor %+v does not select the Service %+v", monitor, service)
	}
	if job := fmt.Sprintf("up{job=%q}", service.Metadata.Name); !strings.Contains(read(t, "alerts.yaml"), job) {
		t.Errorf("no rule watches %s, the job that the Service's name gives", job)
	}
}

func TestDashboardQueriesParse(t *testing.T) {
	rules := "groups:\n- name: dashboard\n  rules:\n"
	type panel struct{ Targets []struct{ Expr string } }
	for i, p := range decode[struct{ Panels []panel }](t, read(t, "dashboard.json")).Panels {
		for j, target := range p.Targets {
			rules += fmt.Sprintf("  - {record: panel%d_%d, expr: %q}\n", i, j, target.Expr)
		}
	}
	if !strings.Contains(rules, "furrow_") {
		t.Fatal("the dashboard has no queries")
	}
	path := filepath.Join(t.TempDir(), "queries.yaml")
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "check", "rules", path)
}
