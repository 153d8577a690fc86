package longhorn

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
)

func TestDefaultDisks(t *testing.T) {
	const labeled = "create-default-disk-labeled-nodes: true\ndefault-data-path: \"/var/mnt/longhorn\"\n"
	for _, test := range []struct{ settings, label, annotation, want string }{
		{"", "", "", "/var/lib/longhorn/"},
		{labeled, "", "", ""},
		{labeled, "true", "", "/var/mnt/longhorn"},
		{labeled, "config", `[{"path":"/data","allowScheduling":true}]`, "/data"},
		{labeled, "config", `[{"path":"/absent"}]`, "error"},
		{labeled, "config", `[{"path":"/data"},{"path":"/data"}]`, "error"},
		{labeled, "config", `{`, "error"},
	} {
		root := hostRoot(t.TempDir())
		if err := os.Mkdir(root.path("/data"), 0o700); err != nil {
			t.Fatal(err)
		}
		disks, err := root.defaultDisks(parseSettings(test.settings), kube.Meta{
			Labels: map[string]string{diskLabel: test.label}, Annotations: map[string]string{diskAnnotation: test.annotation},
		})
		var got []string
		for _, d := range disks {
			if d.AllowScheduling && root.inspect(d).Conditions.True("Schedulable") {
				got = append(got, d.Path)
			}
		}
		if err != nil {
			got = append(got, "error")
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%+v: got usable disks %v, error %v", test, got, err)
		}
	}
}

func TestEnvironmentNeedsISCSI(t *testing.T) {
	for command, want := range map[string]bool{"iscsid\n": true, "kubelet\n": false} {
		proc := t.TempDir()
		if err := os.CopyFS(proc, fstest.MapFS{"42/comm": {Data: []byte(command)}}); err != nil {
			t.Fatal(err)
		}
		if err := checkEnvironment(proc); (err == nil) != want {
			t.Errorf("with only %q running: got %v", command, err)
		}
	}
}

func TestReplicasNeedANodeEach(t *testing.T) {
	healthy := kube.Conditions{condition("Ready", "", ""), condition("Schedulable", "", "")}
	diskless := node{Status: nodeStatus{Conditions: healthy, Disks: map[string]diskStatus{"data": {Conditions: healthy}}}}
	diskless.Spec.AllowScheduling = true
	usable := diskless
	usable.Spec.Disks = map[string]disk{"data": {AllowScheduling: true}}
	for replicas, want := range map[int]bool{1: true, 2: false} {
		var v volume
		v.Spec.Replicas = replicas
		if got := v.schedule([]node{usable, diskless}).Conditions.True("Scheduled"); got != want {
			t.Errorf("%d replicas on one usable node: got scheduled %t, want %t", replicas, got, want)
		}
	}
}
