package bundle_test

import (
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/web"
)

// runningUp fills a state directory and serves the state as `furrow up` does. It also moves to an empty directory.
func runningUp(t *testing.T, state status.State, log string) {
	root := t.TempDir()
	t.Setenv("FURROW_HOME", root)
	t.Chdir(t.TempDir())
	dir := must(statedir.Root(root).Cluster(clusterName))(t)
	lock := must(dir.Lock("up"))(t)
	t.Cleanup(func() { _ = lock.Release() })
	state.Record.Revision = 1
	if err := dir.Store().Put(t.Context(), state.Record, newSecrets(t)); err != nil {
		t.Fatal(err)
	}
	writeFile(t, dir.Log(), log)
	feed := status.NewFeed()
	feed.Publish(state)
	servers := &web.Servers{Log: slog.New(slog.DiscardHandler)}
	servers.Serve(must(net.Listen("unix", dir.Socket()))(t), nil, status.StreamHandler(feed))
	t.Cleanup(servers.Close)
}

func writeFile(t *testing.T, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestExplainSaysWhatStatusSaid(t *testing.T) {
	for code, strangers := range map[int][]string{0: nil, 4: {strangerMAC}} {
		runningUp(t, newState(t, strangers...), "")
		live := furrow(t, nil, "status", clusterName, "-o", "json")
		live.expect(t, code, strangers...)
		saved := furrow(t, nil, "bundle", clusterName)
		saved.expect(t, 0)

		t.Setenv("FURROW_HOME", t.TempDir())
		path := strings.TrimSpace(saved.out)
		offline := furrow(t, nil, "explain", path, "-o", "json")
		offline.expect(t, code)
		if diff := cmp.Diff(live.out, offline.out); diff != "" {
			t.Errorf("-status +explain:\n%s", diff)
		}
		furrow(t, nil, "explain", path).expect(t, code, append(strangers, clusterName+"-cp-0")...)
	}
}

func TestBundleHoldsTheTimelineAndTheEndOfTheLog(t *testing.T) {
	runningUp(t, newState(t, strangerMAC), "first\n"+strings.Repeat("a whole line\n", 200_000)+"last, with flag-secret-1\n")
	saved := furrow(t, nil, "bundle", clusterName, "-f", "-")
	members := unpack(t, []byte(saved.out))
	log := members["logs/workstation.log"]
	if !strings.HasPrefix(log, "a whole line\n") || !strings.HasSuffix(log, "last, with [redacted]\n") || len(log) > 2<<20 {
		t.Errorf("the log has %d bytes and starts %.40q; want its last 2 MiB, in whole lines, redacted", len(log), log)
	}
	result{out: members["timeline.txt"]}.expect(t, 0, "finished  preflight, after 2s", "blocker   VIPConflict")
	result{out: members["manifest.json"]}.expect(t, 0, `"format": 1`, "pods: the Kubernetes API does not answer", "talos/demo-single-cp-0: ")
}

func TestBundleReplacesOnlyABundle(t *testing.T) {
	runningUp(t, newState(t), "")
	writeFile(t, "out", "")
	for range 2 {
		furrow(t, nil, "bundle", clusterName, "-f", "out").expect(t, 0)
		if mode := must(os.Stat("out"))(t).Mode(); mode != 0o600 {
			t.Errorf("the bundle's mode is %s, want 0600", mode)
		}
	}
	writeFile(t, "cluster.yaml", "provider: harvester\n")
	furrow(t, nil, "bundle", clusterName, "-f", "cluster.yaml").expect(t, 2, "exists and is not a bundle")
	furrow(t, nil, "bundle", clusterName, "-f", ".").expect(t, 2, "exists and is not a bundle")
	furrow(t, nil, "bundle", clusterName, "-f", "absent/out").expect(t, 2, "create absent/out: no such file")
	furrow(t, nil, "bundle", "other").expect(t, 3, `no cluster "other"`)
	if kept := string(must(os.ReadFile("cluster.yaml"))(t)); kept != "provider: harvester\n" {
		t.Errorf("cluster.yaml now holds %.40q", kept)
	}
	if diff := cmp.Diff([]string{"cluster.yaml", "out"}, names(t)); diff != "" {
		t.Errorf("files left (-want +got):\n%s", diff)
	}
}

// names lists the working directory, hidden files too.
func names(t *testing.T) []string { return must(filepath.Glob("*"))(t) }
