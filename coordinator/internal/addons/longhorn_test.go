package addons

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
)

func TestABoundVolumeMustAlsoBeScheduled(t *testing.T) {
	for conditions, want := range map[string]string{
		`[{type: Restore, status: "True"}]`:                                    "not looked at it yet",
		`[{type: Scheduled, status: "False", message: disks are unavailable}]`: "disks are unavailable",
		`[{type: Scheduled, status: "True"}]`:                                  "",
	} {
		volume := must(kube.Decode([]byte("apiVersion: longhorn.io/v1beta2\nkind: Volume\n" +
			"metadata: {name: test, namespace: longhorn-system}\nstatus: {conditions: " + conditions + "}")))(t)
		installer := NewInstaller(&kube.Client{Dynamic: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme(), volume...)}, "")
		if err := installer.checkScheduled(t.Context(), "test"); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: %v, want %q", conditions, err, want)
		}
	}
}

func TestOnlyHealthyReplicasElsewhereLetANodeGo(t *testing.T) {
	var replicas []replica
	for _, fields := range [][4]string{
		{"safe", "leaving", "then", ""}, {"safe", "other", "then", ""},
		{"alone", "leaving", "then", ""},
		{"both-here", "leaving", "then", ""}, {"both-here", "leaving", "then", ""},
		{"other-failed", "leaving", "then", ""}, {"other-failed", "other", "then", "later"},
		{"other-rebuilding", "leaving", "then", ""}, {"other-rebuilding", "other", "", ""},
		{"other-down", "leaving", "then", ""}, {"other-down", "down", "then", ""},
		{"already-lost", "leaving", "then", "later"},
	} {
		var r replica
		r.Spec.VolumeName, r.Spec.NodeID, r.Spec.HealthyAt, r.Spec.FailedAt = fields[0], fields[1], fields[2], fields[3]
		replicas = append(replicas, r)
	}
	if got, want := onlyOn("leaving", replicas, map[string]bool{"other": true}), []string{"alone", "both-here", "other-down", "other-failed", "other-rebuilding"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
