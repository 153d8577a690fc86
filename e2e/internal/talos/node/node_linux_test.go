package node

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

func newSystem(t *testing.T) *system.System {
	root := t.TempDir()
	if err := os.MkdirAll(filepath.Join(root, system.LabDir), 0o755); err != nil {
		t.Fatal(err)
	}
	sys, err := system.New(t.Context(), machine.Machine{Name: "vm", UUID: "00112233-4455-6677-8899-aabbccddeeff"}, root)
	if err != nil {
		t.Fatal(err)
	}
	return sys
}

func TestReadyMeansNothingInMaintenance(t *testing.T) {
	sys := newSystem(t)
	sys.NodeProblem.Set(`node "vm" is not ready`)
	for stage, want := range map[runtime.MachineStage]string{
		runtime.MachineStageMaintenance: "",
		runtime.MachineStageRebooting:   "",
		runtime.MachineStageBooting:     "time network services nodeReady",
		runtime.MachineStageRunning:     "time network services nodeReady",
	} {
		sys.Stage.Set(stage)
		status := machineStatus(sys).Status
		var unmet []string
		for _, condition := range status.UnmetConditions {
			unmet = append(unmet, condition.Name)
		}
		if got := strings.Join(unmet, " "); got != want || status.Ready != (want == "") {
			t.Errorf("%s: ready is %t with %q unmet, want %q unmet", stage, status.Ready, got, want)
		}
	}
}

func TestWriteFiles(t *testing.T) {
	sys := newSystem(t)
	for _, tc := range []struct{ op, path, wantError, wantContent string }{
		{"create", "/etc/agent.crt", "create operation not allowed outside of /var", ""},
		{"overwrite", "/var/lib/a/agent.crt", "file must exist", ""},
		{"create", "/var/lib/a/agent.crt", "", "x"},
		{"append", "/var/lib/a/agent.crt", "", "x\nx"},
		{"create", "/var/lib/a/agent.crt", "", "x"},
	} {
		err := writeFiles(sys, container.NewV1Alpha1(&v1alpha1.Config{MachineConfig: &v1alpha1.MachineConfig{
			MachineFiles: []*v1alpha1.MachineFile{{FileOp: tc.op, FilePath: tc.path, FileContent: "x", FilePermissions: 0o600}},
		}}))
		if (err == nil) != (tc.wantError == "") || (err != nil && !strings.Contains(err.Error(), tc.wantError)) {
			t.Errorf("%s %s: got error %v, want %q", tc.op, tc.path, err, tc.wantError)
		}
		if got, _ := os.ReadFile(sys.Path(tc.path)); string(got) != tc.wantContent {
			t.Errorf("%s %s: the file holds %q, want %q", tc.op, tc.path, got, tc.wantContent)
		}
	}
}

func TestSwappedUUID(t *testing.T) {
	sys := newSystem(t)
	sys.Faults.Set(faults.Set{{Name: faults.UUIDByteSwapped}})
	if got, want := systemInformation(sys).TypedSpec().UUID, "33221100-5544-7766-8899-aabbccddeeff"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
