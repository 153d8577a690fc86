package kube

import (
	"os"
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config/configloader"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const mirrorWithRootOnly = `apiVersion: v1alpha1
kind: RegistryMirrorConfig
name: example.internal
endpoints: [{url: "https://first.internal"}, {url: "https://last.internal:5000"}]
skipFallback: true
---
apiVersion: v1alpha1
kind: RegistryTLSConfig
name: last.internal:5000
ca: root
`

// hostsFile returns what containerd is told of the mirrored registry by a node of that Talos version.
func hostsFile(t *testing.T, version string) string {
	root := t.TempDir()
	if err := os.MkdirAll(root+system.LabDir, 0o755); err != nil {
		t.Fatal(err)
	}
	sys, err := system.New(t.Context(), machine.Machine{Image: machine.Image{TalosVersion: version}}, root)
	if err != nil {
		t.Fatal(err)
	}
	cfg, err := configloader.NewFromBytes([]byte(mirrorWithRootOnly))
	if err != nil {
		t.Fatal(err)
	}
	sys.Config.Set(cfg)
	runtime := NewRuntime(sys)
	defer system.Start(t.Context(), runtime.followRegistries)()
	sys.Await(t.Context(), func() bool { return runtime.settings.Get() != "" })
	content, _ := os.ReadFile(sys.Path(hostsDir, "example.internal", "hosts.toml"))
	return string(content)
}

func TestLastMirrorReplacesTheRegistry(t *testing.T) {
	root, mirrors, _ := strings.Cut(hostsFile(t, "v1.12.2"), "[host]\n")
	if !strings.Contains(root, `server = "https://last.internal:5000"`) || !strings.Contains(root, "last.internal:5000-ca.crt") {
		t.Errorf("the registry's own entry lacks the last mirror or its root:\n%s", root)
	}
	if !strings.Contains(mirrors, "first.internal") || strings.Contains(mirrors, "last.internal") {
		t.Errorf("the mirrors should be the first alone:\n%s", mirrors)
	}
}

func TestRootWithoutIdentityAppliesNothingOnEarlyTalos(t *testing.T) {
	if got := hostsFile(t, "v1.12.1"); got != "" {
		t.Errorf("the mirror applied:\n%s", got)
	}
}
