//go:build e2e

package scenarios

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
	"github.com/furrow-dev/furrow/e2e/internal/programs"
)

const (
	bucketEndpoint = "http://10.40.0.10:8333"
	bucketSecret   = "the-secret-of-the-bucket"
)

// backups is a cluster with a key for its snapshots.
type backups struct {
	*operator.Cluster
	t   *testing.T
	key string
}

func newBackups(t *testing.T, settings ...string) backups {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	settings = append([]string{"backup.recipients: [" + identity.Recipient().String() + "]"}, settings...)
	b := backups{Cluster: lean(t, labtest.Start(t, labtest.Options{}), settings...), t: t}
	b.key = b.put("backup.key", identity.String())
	return b
}

func (b backups) put(name, text string) string {
	b.t.Helper()
	path := filepath.Join(b.Lab.Home(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		b.t.Fatal(err)
	}
	return path
}

// startBucket runs SeaweedFS on the spare host, with the bucket "furrow".
func (b backups) startBucket() {
	weed, err := programs.Find("weed")
	if err != nil {
		b.t.Skip(err)
	}
	users := b.put("s3.json", `{"identities": [{"name": "furrow", "actions": ["Admin"], "credentials": [{"accessKey": "id", "secretKey": "`+bucketSecret+`"}]}]}`)
	b.Lab.Start(labtest.Spare, "sh", "-c", `mkdir "$1" && cd "$1" && shift && exec "$@"`, "sh", filepath.Join(b.Lab.Home(), "weed"),
		weed, "server", "-dir=.", "-ip=10.40.0.10", "-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=128", "-volume.max=20",
		"-volume.minFreeSpace=0", "-s3", "-s3.config="+users, "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock")
	labtest.Eventually(b.t, operator.Patience, func() error {
		return b.Lab.Run(labtest.Spare, "curl", "-fsS", "-X", "POST", "http://10.40.0.10:8888/buckets/furrow/").Err()
	})
}

func (b backups) setSecret(secret string) {
	b.put("s3-credentials", "aws_access_key_id = id\naws_secret_access_key = "+secret+"\n")
}

// listed names the snapshots in the bucket, newest first.
func (b backups) listed() (names []string) {
	b.t.Helper()
	var list struct{ Snapshots []struct{ Name string } }
	if err := json.Unmarshal([]byte(b.Furrow(0, "snapshots", b.Name, "-f", b.File, "-o", "json").Stdout), &list); err != nil {
		b.t.Fatal(err)
	}
	for _, snapshot := range list.Snapshots {
		names = append(names, snapshot.Name)
	}
	return names
}

func (b backups) restore(args ...string) *labtest.Process {
	run := b.Start(append([]string{"restore", b.Name, "-i", b.key, "--timeout", operator.Patience.String()}, args...)...)
	b.t.Cleanup(func() {
		if b.t.Failed() || os.Getenv("FURROW_SHOW_PROGRESS") != "" {
			b.t.Logf("furrow restore said:\n%s", run.Stderr())
		}
	})
	return run
}

func (b backups) refused(exitCode int, mention string, args ...string) {
	b.t.Helper()
	if result := b.restore(args...).Wait(); result.ExitCode != exitCode || !strings.Contains(result.Stderr, mention) {
		b.t.Fatalf("furrow restore %v: exit code %d, want %d and %q", args, result.ExitCode, exitCode, mention)
	}
}

// restored waits for the run, and checks that etcd is as it was between the ConfigMaps "before" and "after".
func (b backups) restored(run *labtest.Process) operator.Report {
	b.t.Helper()
	if result := run.Wait(); result.ExitCode != 0 {
		b.t.Fatalf("furrow restore: exit code %d\n%s", result.ExitCode, result.Stdout)
	}
	_ = os.Remove(b.Credentials("kubeconfig")) // without a VIP, its address may be an old one
	if found := b.Kubectl("get", "configmap", "before", "after", "--ignore-not-found", "-o", "name"); found != "configmap/before" {
		b.t.Errorf("after the restore there are %q, want only what was written before the snapshot", found)
	}
	var starts []string
	for _, event := range b.Lab.Events() {
		if event.Name == "etcd-bootstrapped" || event.Name == "etcd-split" {
			starts = append(starts, event.Name)
		}
	}
	if len(starts) != 1 {
		b.t.Errorf("etcd started without a snapshot more than once: %v", starts)
	}
	if left, _ := filepath.Glob(filepath.Join(b.Lab.Home(), ".furrow", "clusters", b.Name, "restore", "*")); len(left) > 0 {
		b.t.Errorf("decrypted data was left: %v", left)
	}
	report := b.Status()
	if report.Phase != "Ready" || report.Owner != "cluster" {
		b.t.Errorf("phase %s and owner %s, want Ready and cluster", report.Phase, report.Owner)
	}
	return report
}

// TestScheduledSnapshots loses the only node and the state directory, and restores from the bucket.
func TestScheduledSnapshots(t *testing.T) {
	b := newBackups(t, "cluster.controlPlane.replicas: 1", "cluster.workers: null", "backup.every: 10s", "backup.keep: 2",
		"backup.s3: {endpoint: '"+bucketEndpoint+"', bucket: furrow, prefix: etcd, credentialsFile: s3-credentials}")
	b.setSecret("a-mistyped-secret")
	run := b.Up()
	b.startBucket()
	run.Ready()
	b.Kubectl("create", "configmap", "before")
	b.AwaitFinding("BackupFailed", "backup.s3.credentialsFile")
	b.setSecret(bucketSecret)
	b.Up().Ready()

	// From here on no furrow runs on the workstation but those that look.
	seen := map[string]bool{}
	labtest.Eventually(t, operator.Patience, func() error {
		time.Sleep(2 * time.Second)
		names := b.listed()
		for _, name := range names {
			seen[name] = true
		}
		if len(seen) < 3 || len(names) != 2 {
			return fmt.Errorf("%d snapshots were seen, and the bucket has %q", len(seen), names)
		}
		return nil
	})
	report := b.Status()
	if _, failing := report.Finding("BackupFailed"); failing {
		t.Errorf("findings: %+v", report.Findings)
	}
	if metrics := b.Lab.MustRun(labtest.Workstation, "curl", "-fsS", report.MetricsURL); !strings.Contains(metrics, "furrow_snapshot_success_time_seconds{") {
		t.Error("the metrics do not show the last snapshot")
	}
	if resource := b.Kubectl("get", "furrowcluster", "-A", "-o", "yaml"); strings.Contains(resource, bucketSecret) || !strings.Contains(resource, "storedAt") {
		t.Errorf("the resource has the bucket's secret, or no last snapshot:\n%s", resource)
	}

	b.Lab.Harvester("delete", "vm", b.ControlPlane(0), "--cascade=foreground")
	if err := os.RemoveAll(filepath.Join(b.Lab.Home(), ".furrow")); err != nil {
		t.Fatal(err)
	}
	last := b.listed()[0]
	b.refused(2, "no bucket is known")
	b.restored(b.restore("-f", b.File, "--harvester-kubeconfig", b.Lab.HarvesterKubeconfig()))
	labtest.Eventually(t, operator.Patience, func() error {
		if time.Sleep(time.Second); b.listed()[0] == last {
			return fmt.Errorf("the restored cluster has taken no snapshot")
		}
		return nil
	})
}

// TestRestore goes back to a snapshot from before a worker was added, and is killed on the way.
func TestRestore(t *testing.T) {
	for name, test := range map[string]struct {
		controlPlanes int
		settings      []string
	}{
		"vip":    {3, nil},
		"no-vip": {1, []string{"network.vip: null"}},
	} {
		t.Run(name, func(t *testing.T) {
			testRestore(newBackups(t, append(test.settings, fmt.Sprint("cluster.controlPlane.replicas: ", test.controlPlanes))...), test.controlPlanes)
		})
	}
}

func testRestore(b backups, controlPlanes int) {
	t, file := b.t, filepath.Join(b.Lab.Home(), "snapshot.age")
	b.Up().Ready()
	b.Kubectl("create", "configmap", "before")
	b.Furrow(0, "snapshot", b.Name, "--to", file)
	b.Furrow(2, "snapshot", b.Name, "--to", file)
	b.Kubectl("create", "configmap", "after")
	b.Edit("cluster.workers.replicas: 2")
	b.Up().Ready()
	early, late := b.Worker(0), b.Worker(1)
	workers := func() []string { return []string{uidOfVM(b.Lab, early), uidOfVM(b.Lab, late)} }
	before, firstUID := workers(), uidOfVM(b.Lab, b.ControlPlane(0))

	b.refused(4, "is alive", "--from", file, "--yes")
	b.Lab.Harvester("patch", "vm", b.ControlPlane(0), "--type", "merge", "-p", `{"spec": {"runStrategy": "Halted"}}`)
	for i := 1; i < controlPlanes; i++ {
		b.Lab.Harvester("delete", "vm", b.ControlPlane(i), "--cascade=foreground")
	}
	b.Lab.Harvester("wait", "vm", b.ControlPlane(0), "--for", "jsonpath={.status.printableStatus}=Stopped", "--timeout", operator.Patience.String())
	b.refused(2, firstUID, "--from", file)
	if uidOfVM(b.Lab, b.ControlPlane(0)) != firstUID {
		t.Fatal("the control plane was deleted without an approval")
	}

	killed := b.restore("--from", file, "--yes")
	labtest.Eventually(t, operator.Patience, func() error {
		if uid := uidOfVM(b.Lab, b.ControlPlane(0)); uid == "" || uid == firstUID {
			return fmt.Errorf("there is no new control plane:\n%s", killed.Stderr())
		}
		return nil
	})
	killed.Kill()
	killed = b.restore("--from", file)
	b.Lab.AwaitEvent(operator.Patience, "etcd-recovered", b.ControlPlane(0))
	killed.Kill()
	report := b.restored(b.restore("--from", file))
	b.ExpectFinding(report, "UnrecordedVM", late)

	// The early worker's kubelet has watched since before the restore.
	b.Kubectl("run", "later", "--image", "registry.k8s.io/pause:3.10", "--overrides", `{"spec": {"nodeName": "`+early+`"}}`)
	b.Kubectl("wait", "pod/later", "--for", "condition=Ready", "--timeout", "90s")
	if report = b.Up().Ready(); !report.Node(late).Ready || !report.Node(early).Ready {
		t.Errorf("nodes = %+v, want both workers Ready", report.Nodes)
	}
	if after := workers(); !slices.Equal(after, before) {
		t.Errorf("the workers' VMs were %v, and are %v", before, after)
	}
}
