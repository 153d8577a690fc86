//go:build e2e

package scenarios

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// browsePage returns the status page's DOM after it has refreshed itself in Chromium on the workstation.
func browsePage(t *testing.T, cluster *operator.Cluster, report operator.Report, flags ...string) string {
	t.Helper()
	dom := cluster.Lab.MustRun(labtest.Workstation, slices.Concat([]string{
		"env", "DBUS_SESSION_BUS_ADDRESS=disabled:", "DBUS_SYSTEM_BUS_ADDRESS=disabled:",
		"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--user-data-dir=" + t.TempDir(),
		"--disable-background-networking", "--no-proxy-server", "--virtual-time-budget=2500", "--dump-dom",
	}, flags, []string{strings.TrimSuffix(report.MetricsURL, "metrics")})...)
	if !strings.Contains(dom, `role="alert" hidden`) {
		t.Errorf("the page could not refresh itself:\n%s", dom)
	}
	return dom
}

func expectCriticalPath(t *testing.T, dom string, wanted ...string) {
	t.Helper()
	var marked []string
	for _, match := range regexp.MustCompile(`on the critical path">([^<]+)<`).FindAllStringSubmatch(dom, -1) {
		marked = append(marked, match[1])
	}
	for _, step := range wanted {
		if !slices.Contains(marked, step) {
			t.Errorf("the critical path is %v, without %s", marked, step)
		}
	}
}

// pageOfAStuckRun also saves the picture for the docs, in the file that FURROW_SCREENSHOT names.
func pageOfAStuckRun(t *testing.T, cluster *operator.Cluster) {
	var flags []string
	if path := os.Getenv("FURROW_SCREENSHOT"); path != "" {
		flags = []string{"--screenshot=" + path, "--window-size=1280,1010", "--hide-scrollbars"}
	}
	report := cluster.Status()
	dom := browsePage(t, cluster, report, flags...)
	for _, want := range []string{"PoolConflict", strangerMAC, "s ago)", report.Nodes[0].Address, ">VIP<", ">connected<"} {
		if !strings.Contains(dom, want) {
			t.Errorf("the page lacks %q:\n%s", want, dom)
		}
	}
	expectCriticalPath(t, dom, "preflight", "vm/"+cluster.ControlPlane(0), "etcd", "metallb")
}

func pageOfAReadyCluster(t *testing.T, cluster *operator.Cluster, report operator.Report) {
	dom := browsePage(t, cluster, report)
	if !strings.Contains(dom, `id="phase">Ready<`) || strings.Contains(dom, "PoolConflict") {
		t.Errorf("want a Ready cluster whose finding has cleared:\n%s", dom)
	}
	expectCriticalPath(t, dom, "preflight", "etcd", "metallb", "traefik", "pivot")
}
