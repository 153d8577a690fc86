package doctor_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

// output can be read while it is written.
type output struct {
	mu   sync.Mutex
	data []byte
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.data = append(o.data, data...)
	return len(data), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.data)
}

func (r *rig) testBadInput(t *testing.T) {
	good, empty := r.source.kubeconfig(t, admin), filepath.Join(t.TempDir(), "empty")
	check(t, os.WriteFile(empty, nil, 0o600))
	for says, args := range map[string][]string{
		"--kubeconfig FILE":    {},
		"no such file":         {"--kubeconfig", empty + "-not"},
		"it has no context":    {"--kubeconfig", empty},
		`no context "other"`:   {"--kubeconfig", good, "--context", "other"},
		"is not a code":        {"--kubeconfig", good, "--fix", "Everything"},
		"has no automatic fix": {"--kubeconfig", good, "--fix", "ClusterPaused"},
		"[fix watch]":          {"--kubeconfig", good, "--fix", "HelmReleaseLocked", "--watch"},
		"must be positive":     {"--kubeconfig", good, "--watch", "--interval", "0"},
		"give a free HOST":     {"--kubeconfig", good, "--watch", "--metrics-address", r.source.front.Listener.Addr().String()},
	} {
		wantResult(t, r.run(t, args...), 2, says)
	}
}

func (r *rig) testUnreachable(t *testing.T) {
	website := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }))
	defer website.Close()
	for says, kubeconfig := range map[string]string{
		"rejects the credentials": r.source.kubeconfig(t, "expired"),
		"x509":                    writeKubeconfig(t, r.source.front.URL, nil, admin),
		"not as a Kubernetes API": writeKubeconfig(t, website.URL, nil, admin),
	} {
		got := r.examine(t, "--kubeconfig", kubeconfig)
		wantText(t, got.raw, says, `"code": "ClusterUnreachable"`, `"severity": "blocker"`)
	}
}

func (r *rig) testText(t *testing.T) {
	hostile := objects{"ManagedChart fleet-local/harvester": {"status": object{"conditions": []any{
		object{"type": "Ready", "status": "False", "message": "release has no 13 version\x1b[2J"},
	}}}}
	r.stage(t, "harvester-charts", lockedCase, hostile)
	result := r.run(t, "--kubeconfig", r.source.kubeconfig(t, admin))
	wantResult(t, result, 4, "site at https://", ": Harvester", "BLOCKER HelmReleaseLocked harvester-system/harvester: revision 14 is pending-upgrade",
		"release has no 13 version", "Fix: Run again with `--fix HelmReleaseLocked`")
	if strings.Contains(result.Stdout, "\x1b") {
		t.Errorf("an escape sequence from the cluster reached the terminal: %q", result.Stdout)
	}
}

func (r *rig) testRights(t *testing.T) {
	r.stage(t, "harvester-charts", lockedCase)
	nobody := r.source.kubeconfig(t, "nobody")
	got := r.examine(t, "--kubeconfig", nobody)
	wantSet(t, "findings", nil, names(got.Findings))
	wantText(t, fmt.Sprint(got.NotChecked), "{HelmReleaseLocked no right to list secrets in ", "{GuestSilent no right to list virtualmachines.kubevirt.io}")
	wantResult(t, r.run(t, "--kubeconfig", nobody), 0, "Not checked", "HelmReleaseLocked")
	wantResult(t, r.run(t, "--kubeconfig", nobody, "--fix", "HelmReleaseLocked", "--yes", "--state-dir", t.TempDir()), 4, "not checked: no right")
}

func (r *rig) testWatch(t *testing.T) {
	r.stage(t, "harvester-charts", lockedCase)
	cmd := r.command(t, "--kubeconfig", r.source.kubeconfig(t, admin), "--watch", "--interval", "100ms", "--name", "rack-1", "-o", "json")
	check(t, cmd.Start())
	awaitText(t, cmd.Stdout, "\n", 1)
	base := regexp.MustCompile(`http://[\d.:]+`).FindString(fmt.Sprint(cmd.Stderr))
	wantText(t, fetch(t, base+"/metrics"), `furrow_findings{cluster="rack-1",code="HelmReleaseLocked",severity="blocker"} 1`,
		`furrow_doctor_checks_not_made{cluster="rack-1"} 0`)
	wantText(t, fetch(t, base+"/healthz")+fetch(t, base+"/readyz"), "ok\nok\n")

	r.source.become(t, r.harvester)
	labtest.Eventually(t, patience, func() error {
		if text := fetch(t, base+"/metrics"); strings.Contains(text, "furrow_findings{") {
			return fmt.Errorf("a finding outlives its cause:\n%s", text)
		}
		return nil
	})
	awaitText(t, cmd.Stdout, `"findings":[]`, 1)
	check(t, cmd.Process.Signal(os.Interrupt))
	check(t, cmd.Wait())
	wantSet(t, "writes", nil, r.source.written())
}

func fetch(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	check(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	check(t, err)
	return string(data)
}

// testScale gives each VM its instance, launcher pod, claim, volume, engine and three replicas. Every
// tenth boots an ISO. The limit is on CPU time, as the wall clock depends on what else the machine does.
func (r *rig) testScale(t *testing.T) {
	const count = 500
	models := r.load(t, "scale").Healthy
	r.source.become(t, r.harvester.with(r.load(t, "harvester-pools").Healthy, models))
	var want []string
	for id := range models {
		r.source.clone(t, id, count)
	}
	for n := 0; n < count; n += 10 {
		want = append(want, fmt.Sprintf("blocker ImageNotBootable default/vm-%04d", n))
	}

	args := []string{"--kubeconfig", r.source.kubeconfig(t, admin)}
	// The first examination may wait for the API server's caches to take the objects in.
	labtest.Eventually(t, patience, func() error {
		if gaps := r.examine(t, args...).NotChecked; len(gaps) > 0 {
			return fmt.Errorf("not checked: %v", gaps)
		}
		return nil
	})
	began := time.Now()
	got := r.examine(t, args...)
	t.Logf("%d VMs in %d objects: %s by the clock, %s of CPU", count, count*len(models), time.Since(began).Round(time.Millisecond), got.cpu)
	wantSet(t, "findings", want, names(got.Findings))
	if got.cpu > 5*time.Second {
		t.Errorf("the examination took %s of CPU, want under 5s", got.cpu)
	}
}

// clone copies an object of vm-0000 in etcd, which is far quicker than validating each. Every replacement
// keeps its length, so it suits protobuf too.
func (s *server) clone(t *testing.T, id string, count int) {
	key := s.locate(id).etcdKey()
	model, err := s.etcd.Get(context.Background(), key)
	check(t, err)
	var puts []clientv3.Op
	for n := 1; n < count; n++ {
		pairs := []string{"vm-0000", fmt.Sprintf("vm-%04d", n)}
		if n%10 != 0 {
			pairs = append(pairs, "image-iso", "image-img", "fe80::5054", "10.40.0.50")
		}
		rename := strings.NewReplacer(pairs...)
		puts = append(puts, clientv3.OpPut(rename.Replace(key), rename.Replace(string(model.Kvs[0].Value))))
	}
	for batch := range slices.Chunk(puts, 100) {
		_, err := s.etcd.Txn(context.Background()).Then(batch...).Commit()
		check(t, err)
	}
}
