package metrics_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/furrow-dev/furrow/metrics"
)

// fullCluster has a value for every metric.
func fullCluster() metrics.Cluster {
	start := time.Unix(1000, 0)
	node := func(name string) metrics.Node {
		return metrics.Node{
			Name: name, Role: "control-plane", Ready: true, HoldsVIP: true, AgentConnected: true, AgentExpected: true,
			AgentReportedAt: start, CertificateExpiry: start.Add(time.Hour),
			Volumes: []metrics.Volume{{Name: "data", State: "ready", SizeBytes: 100, FreeBytes: 40, SyncLatency: time.Millisecond}},
		}
	}
	return metrics.Cluster{
		Name: "demo", Phase: "Bootstrapping", Owner: "workstation", ObservedAt: start.Add(time.Minute), HasVIP: true,
		Steps: []metrics.Step{
			{Name: "vm/demo-cp-1", Kind: "vm", State: "done", StartedAt: start, FinishedAt: start.Add(5 * time.Second)},
			{Name: "etcd", Kind: "etcd", State: "waiting", StartedAt: start, ProgressedAt: start},
		},
		Nodes:    []metrics.Node{node("demo-cp-0"), node("demo-cp-1")},
		Findings: []metrics.Finding{{Code: "NodeDown", Severity: "blocker"}, {Code: "NodeDown", Severity: "blocker"}},

		SnapshotStoredAt: start, SnapshotDeadline: start.Add(time.Hour),
	}
}

// scraper returns a function that scrapes one collector of cluster, and the others. Its keys are name{label=value,...}.
func scraper(t *testing.T, cluster *metrics.Cluster, others ...prometheus.Collector) func() map[string]float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(others...)
	registry.MustRegister(metrics.NewCollector("v1", func() (metrics.Cluster, bool) { return *cluster, cluster.Name != "" }))
	return func() map[string]float64 {
		families, err := registry.Gather()
		if err != nil {
			t.Fatal(err)
		}
		series := map[string]float64{}
		for _, family := range families {
			for _, metric := range family.GetMetric() {
				var labels []string
				for _, label := range metric.GetLabel() {
					labels = append(labels, label.GetName()+"="+label.GetValue())
				}
				series[fmt.Sprintf("%s{%s}", family.GetName(), strings.Join(labels, ","))] = metric.GetGauge().GetValue()
			}
		}
		return series
	}
}

// exported maps each metric's name to its labels other than cluster, sorted.
func exported(t *testing.T) map[string][]string {
	labels := map[string][]string{}
	doctor := metrics.NewExaminationCollector(func() (metrics.Examination, bool) {
		return metrics.Examination{Cluster: "other", At: time.Unix(1000, 0)}, true
	})
	for series := range scraper(t, new(fullCluster()), doctor)() {
		name, rest, _ := strings.Cut(series, "{")
		labels[name] = slices.DeleteFunc(matches(`(\w+)=`, rest), func(label string) bool { return label == "cluster" })
	}
	return labels
}

// matches returns the pattern's first group in each match.
func matches(pattern, text string) []string {
	found := []string{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestValues(t *testing.T) {
	got := scraper(t, new(fullCluster()))()
	for series, want := range map[string]float64{
		"furrow_coordinator_active{}":                                                          1,
		"furrow_findings{cluster=demo,code=NodeDown,severity=blocker}":                         2,
		"furrow_vip_holders{cluster=demo}":                                                     2,
		"furrow_step_state{cluster=demo,kind=etcd,state=waiting,step=etcd}":                    1,
		"furrow_step_state{cluster=demo,kind=etcd,state=done,step=etcd}":                       0,
		"furrow_step_duration_seconds{cluster=demo,kind=etcd,step=etcd}":                       60,
		"furrow_step_duration_seconds{cluster=demo,kind=vm,step=vm/demo-cp-1}":                 5,
		"furrow_volume_free_bytes{cluster=demo,node=demo-cp-0,role=control-plane,volume=data}": 40,
	} {
		if value, ok := got[series]; !ok || value != want {
			t.Errorf("%s = %v (present: %t), want %v", series, value, ok, want)
		}
	}
}

func TestDoctorsFindingsAreTheSeriesThatTheAlertReads(t *testing.T) {
	doctor := metrics.NewExaminationCollector(func() (metrics.Examination, bool) {
		return metrics.Examination{Cluster: "other", Findings: fullCluster().Findings}, true
	})
	if got := scraper(t, new(metrics.Cluster), doctor)(); got["furrow_findings{cluster=other,code=NodeDown,severity=blocker}"] != 2 {
		t.Errorf("series = %v, want the findings under a coordinator's name and labels", got)
	}
}

func TestWhatIsGoneLeavesNoSeries(t *testing.T) {
	cluster := fullCluster()
	scrape := scraper(t, &cluster)
	mentions := func(word string) bool {
		return strings.Contains(strings.Join(slices.Collect(maps.Keys(scrape())), "\n"), word)
	}
	if !mentions("demo-cp-1") || !mentions("NodeDown") {
		t.Fatal("the first scrape lacks the node or its finding")
	}
	cluster.Nodes, cluster.Steps, cluster.Findings = cluster.Nodes[:1], cluster.Steps[1:], nil
	if mentions("demo-cp-1") || mentions("NodeDown") || !mentions("demo-cp-0") {
		t.Errorf("after demo-cp-1 and its findings went: %v", scrape())
	}

	cluster = metrics.Cluster{}
	want := map[string]float64{"furrow_build_info{version=v1}": 1, "furrow_coordinator_active{}": 0}
	if diff := cmp.Diff(want, scrape()); diff != "" {
		t.Errorf("after losing the lead (-want +got):\n%s", diff)
	}
}

func TestEveryMetricIsDocumentedWithItsLabels(t *testing.T) {
	documented := map[string][]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(furrow_\\w+)` \\|([^|]*)\\|").FindAllStringSubmatch(read(t, "../docs/metrics.md"), -1) {
		labels := matches(`(\w+)`, row[2])
		slices.Sort(labels)
		documented[row[1]] = labels
	}
	if diff := cmp.Diff(exported(t), documented); diff != "" {
		t.Errorf("docs/metrics.md (-exported +documented):\n%s", diff)
	}
}

func TestRulesAndDashboardUseOnlyExportedMetrics(t *testing.T) {
	known := exported(t)
	for _, file := range []string{"alerts.yaml", "alerts_test.yaml", "dashboard.json"} {
		used := matches(`(furrow_\w+)`, read(t, file))
		if len(used) == 0 {
			t.Errorf("%s uses no metric", file)
		}
		for _, name := range used {
			if _, ok := known[name]; !ok {
				t.Errorf("%s uses %s, which is not exported", file, name)
			}
		}
	}
}
