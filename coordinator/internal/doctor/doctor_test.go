package doctor

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/api"
	"github.com/furrow-dev/furrow/coordinator/internal/doctor/checks"
	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

func TestRunbookHasEveryCode(t *testing.T) {
	runbook, err := os.ReadFile("../../../docs/runbook-doctor.md")
	if err != nil {
		t.Fatal(err)
	}
	var headings []finding.Code
	for _, match := range regexp.MustCompile(`(?m)^## (.*)$`).FindAllStringSubmatch(string(runbook), -1) {
		headings = append(headings, finding.Code(match[1]))
	}
	if diff := cmp.Diff(Codes(), headings); diff != "" {
		t.Errorf("the runbook's headings (-codes +headings):\n%s", diff)
	}
}

// doctorOf examines a server that has every API that a check names, and answers each request for
// objects with the handler.
func doctorOf(t *testing.T, handler http.HandlerFunc) Doctor {
	t.Helper()
	var groups []string
	for _, check := range checks.All() {
		for _, resource := range slices.Concat(check.Needs, check.Uses) {
			if _, group, ok := strings.Cut(resource, "."); ok {
				groups = append(groups, fmt.Sprintf(`{"name":%q,"versions":[{"version":"v2"},{"version":"v1"}]}`, group))
			}
		}
	}
	slices.Sort(groups)
	mux := http.NewServeMux()
	mux.HandleFunc("/apis", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"groups":[%s]}`, strings.Join(slices.Compact(groups), ","))
	})
	mux.Handle("/", handler)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf("clusters: [{name: c, cluster: {server: %q}}]\ncontexts: [{name: c, context: {cluster: c}}]", server.URL)
	if err := os.WriteFile(kubeconfig, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	client, err := api.Connect(kubeconfig, "")
	if err != nil {
		t.Fatal(err)
	}
	return Doctor{Cluster: client}
}

// A check that named a resource by another spelling than the survey's would pass in silence without it.
func TestEveryDependencyIsMissedWhenUnreadable(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"forbidden": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"failing":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) },
		"garbled":   func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"items":[7],"metadata":7}`) },
	} {
		t.Run(name, func(t *testing.T) {
			d := doctorOf(t, handler)
			_, in, err := d.read(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			report := d.judge(in)
			if len(report.Findings) > 0 {
				t.Errorf("findings without evidence: %v", report.Findings)
			}
			// These are asked for only once something else has been read.
			followUps := []string{survey.Logs, survey.HostDisks, survey.MoveTarget}
			for _, check := range checks.All() {
				for _, resource := range slices.Concat(check.Needs, check.Uses) {
					if in.Knows(resource) && !slices.Contains(followUps, resource) {
						t.Errorf("%s depends on %q, which the survey does not miss", check.Code, resource)
					}
				}
				if !slices.ContainsFunc(report.NotChecked, func(n NotChecked) bool { return n.Check == string(check.Code) }) {
					t.Errorf("%s is not listed as not checked", check.Code)
				}
			}
		})
	}
}

func TestListsArePagedAndFallBackToOlderVersions(t *testing.T) {
	const paused = `{"metadata":{"continue":%q},"items":[{"metadata":{"namespace":"a","name":%q},"spec":{"paused":true}}]}`
	d := doctorOf(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.Contains(r.URL.Path, "/v2/"):
			http.NotFound(w, r)
		case r.URL.Path != "/apis/cluster.x-k8s.io/v1/clusters":
			fmt.Fprint(w, `{}`)
		case r.URL.Query().Get("continue") == "":
			fmt.Fprintf(w, paused, "more", "first")
		default:
			fmt.Fprintf(w, paused, "", "second")
		}
	})
	var subjects []string
	for _, f := range d.Examine(t.Context()).Findings {
		subjects = append(subjects, f.Subject)
	}
	if diff := cmp.Diff([]string{"a/first", "a/second"}, subjects); diff != "" {
		t.Errorf("subjects (-want +got):\n%s", diff)
	}
}
