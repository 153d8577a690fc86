package web

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/status"
)

// browse leaves the page open in Chromium for some seconds of virtual time, and returns the DOM that
// it then has. Each load of the page is answered by the next handler, and the last one repeats.
func browse(t *testing.T, handlers ...http.Handler) (dom, console string) {
	t.Helper()
	if _, err := exec.LookPath("chromium"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("chromium is missing: e2e/tools.sh monitoring installs it")
	}
	var loads atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turn := 0
		if r.URL.Path == "/" {
			turn = min(int(loads.Add(1)), len(handlers)) - 1
		}
		handlers[turn].ServeHTTP(w, r)
	}))
	defer server.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var log strings.Builder
	command := exec.CommandContext(ctx, "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--user-data-dir="+t.TempDir(),
		"--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--enable-logging=stderr", "--virtual-time-budget=6000", "--dump-dom", server.URL)
	command.Env = append(os.Environ(), "DBUS_SESSION_BUS_ADDRESS=disabled:", "DBUS_SYSTEM_BUS_ADDRESS=disabled:")
	command.Stderr, command.WaitDelay = &log, 5*time.Second
	out, err := command.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, log.String())
	}
	for line := range strings.Lines(log.String()) {
		if strings.Contains(line, ":CONSOLE") {
			console += line
		}
	}
	return string(out), console
}

func TestBrowserFollowsTheClusterAndKeepsTextAsText(t *testing.T) {
	away := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	dom, console := browse(t, handlerOf(), handlerOf(stateSaying("earlier")), away, handlerOf(stateSaying(markup)))
	expectAll(t, dom, "VIPConflict", "&lt;img id=injected", `role="alert" hidden`, `<rect x="9.96%" width="89.64%"`)
	expectNone(t, dom, "earlier", "not observing", "<img id=\"injected\"", "<title>ran")
	if console != "" {
		t.Errorf("the console has errors or policy violations:\n%s", console)
	}
}

func TestBrowserKeepsTheLastStateWhenFurrowEnds(t *testing.T) {
	ready := stateSaying("demo")
	ready.Report.Phase, ready.Report.Findings = status.Ready, nil
	gone := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	dom, _ := browse(t, handlerOf(stateSaying("demo")), handlerOf(ready), gone)
	expectAll(t, dom, "<title>demo: Ready", `class="badge good" id="phase">Ready`, `role="alert">`)
	expectNone(t, dom, "VIPConflict")
}
