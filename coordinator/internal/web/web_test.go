package web

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// markup would add an element, run a script and reverse a line, if it did not stay text.
const markup = "\"'></td><img id=injected src=x onerror=alert(1)><script>document.title='ran'</script>\u202e"

func at(seconds int) time.Time { return time.Unix(1_800_000_000+int64(seconds), 0) }

// step makes a status. An end of 0 leaves it waiting.
func step(name string, start, end int, after ...string) steps.Status {
	s := steps.Status{Name: name, State: steps.Waiting, StartedAt: at(start), After: after}
	if end > 0 {
		s.State, s.FinishedAt = steps.Done, at(end)
	}
	return s
}

// stateSaying has the text in every field that a node or a user can fill.
func stateSaying(text string) status.State {
	waiting := step(text, 10, 0, "preflight")
	waiting.WaitingFor, waiting.Unchecked = text, text
	return status.State{Report: status.Report{
		Cluster: text, Phase: status.Bootstrapping, Endpoint: text, ObservedAt: at(100),
		Steps: []steps.Status{step("preflight", 0, 10), waiting},
		Nodes: []status.Node{{
			Name: text, VM: text, Stage: text, Address: netip.MustParseAddr("192.0.2.7"),
			Agent:   status.Agent{ReportedAt: at(70)},
			Volumes: []status.Volume{{Device: text, MountPath: text, State: situation.VolumeFull, SizeBytes: 2 << 30, FreeBytes: 5 << 20}},
		}},
		Findings: []finding.Finding{{
			Code: "VIPConflict", Severity: finding.Blocker, Subject: text, Summary: text, Remedy: "Run `" + text + "`.",
			Evidence: []finding.Evidence{finding.Seen(text, at(25), "%s", text)},
		}},
	}}
}

func handlerOf(states ...status.State) http.Handler {
	feed := status.NewFeed()
	for _, state := range states {
		feed.Publish(state)
	}
	return Handler(feed, func() string { return "" })
}

func request(handler http.Handler, method, path string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(method, path, nil))
	return answer
}

func get(handler http.Handler, path string) string {
	return request(handler, http.MethodGet, path).Body.String()
}

func expectAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func expectNone(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("unwanted %q in:\n%s", part, text)
		}
	}
}

func TestPageShowsTheReportAndNothingElse(t *testing.T) {
	state := stateSaying("demo")
	state.Record.UID, state.Snapshot.Kubernetes.Error = "only-in-the-record", "only-in-the-snapshot"
	handler := handlerOf(state)
	page := get(handler, "/")
	expectAll(t, page, "<title>demo: Bootstrapping", "1 of 2", "VIPConflict", "(demo, 1m 15s ago)", "<code>demo</code>",
		"192.0.2.7", "silent for 30s", "5 MiB of 2.0 GiB free", `<tr class="waiting critical">`)
	expectNone(t, page+get(handler, "/metrics"), "only-in-the")
	expectNone(t, page+get(handler, "/page.css")+get(handler, "/page.js"), "http:", "https:", "@import", "url(")

	for _, path := range []string{status.StreamPath, "/index.html", "/page/index.html"} {
		if code := request(handler, http.MethodGet, path).Code; code != http.StatusNotFound {
			t.Errorf("GET %s = %d, want 404", path, code)
		}
	}
	if code := request(handler, http.MethodPost, "/").Code; code != http.StatusMethodNotAllowed {
		t.Errorf("POST / = %d, want 405", code)
	}
}

func TestTextStaysText(t *testing.T) {
	answer := request(handlerOf(stateSaying(markup)), http.MethodGet, "/")
	expectAll(t, answer.Body.String(), "&lt;img id=injected")
	expectNone(t, answer.Body.String(), "<img id", "<script>", "\u202e")
	policy := answer.Header().Get("Content-Security-Policy")
	expectAll(t, policy, "default-src 'none'", "frame-ancestors 'none'")
	expectNone(t, policy, "unsafe", "*")
}

func TestPageOfAFollower(t *testing.T) {
	expectAll(t, get(handlerOf(), "/"), "not observing a cluster")
}

func TestPageSaysWhenTheLoopIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := handlerOf(stateSaying("demo"))
		expectAll(t, get(handler, "/"), `hidden>The coordinator's loop`)
		time.Sleep(time.Minute)
		expectAll(t, get(handler, "/"), `<p class="notice" >The coordinator's loop has published nothing for 1m.`)
	})
}

func TestLoopbackRefusesForeignHosts(t *testing.T) {
	server := httptest.NewServer(handlerOf(stateSaying("demo")))
	defer server.Close()
	for host, want := range map[string]int{
		"127.0.0.1:9471": 200, "localhost:8080": 200, "LOCALHOST": 200, "[::1]:9471": 200, "[::]:9471": 200,
		"example.com": 403, "localhost.example.com:9471": 403, "127.0.0.1.example.com": 403,
	} {
		for _, path := range []string{"/", "/metrics"} {
			r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+path, nil)
			r.Host = host
			response, err := server.Client().Do(r)
			if err != nil {
				t.Fatal(err)
			}
			body, _ := io.ReadAll(response.Body)
			response.Body.Close()
			if response.StatusCode != want || strings.Contains(string(body), "demo") != (want == http.StatusOK) {
				t.Errorf("GET %s with Host %s = %d %.80q, want %d", path, host, response.StatusCode, body, want)
			}
		}
	}
}

func TestMetricsOfNodes(t *testing.T) {
	r := record.New(spec.Spec{Cluster: spec.Cluster{Name: "demo", ControlPlane: spec.Pool{Replicas: 3}}})
	r.Steps["join/demo-cp-1"] = record.Step{FinishedAt: at(1)}
	observed := snapshot.Snapshot{Nodes: map[string]snapshot.Node{"demo-cp-0": {Agent: snapshot.Agent{
		ReportedAt: at(1), CertificateExpiry: time.Unix(900, 0), TalosReaderExpiry: time.Unix(700, 0),
	}}}}
	scrape := func() string {
		return get(handlerOf(status.NewState(situation.New(r, observed, at(2)), nil, nil)), "/metrics")
	}
	expectAll(t, scrape(),
		`furrow_agent_expected{cluster="demo",node="demo-cp-0",role="control-plane"} 1`,
		`furrow_agent_expected{cluster="demo",node="demo-cp-1",role="control-plane"} 1`,
		`furrow_agent_expected{cluster="demo",node="demo-cp-2",role="control-plane"} 0`,
		`furrow_agent_certificate_expiry_time_seconds{cluster="demo",node="demo-cp-0",role="control-plane"} 700`)

	// The record and the Snapshot may remember a node that the spec has dropped.
	observed.Nodes["demo-cp-1"] = observed.Nodes["demo-cp-0"]
	r.Spec.Cluster.ControlPlane.Replicas = 1
	expectNone(t, scrape(), "demo-cp-1", "demo-cp-2")
}
