//go:build e2e

package scenarios

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

// ship installs a fresh clone of $1 in $2/installed, unpacks its checked release archive in $2/unpacked, and deletes the clone.
const ship = `set -e; cd "$2"; git clone -q "file://$1" clone
make -C clone install PREFIX="$2/installed"
make -C clone dist PLATFORMS=linux-amd64
(cd clone/dist && sha256sum -c SHA256SUMS)
mkdir unpacked && tar -xzf clone/dist/furrow-*-linux-amd64.tar.gz -C unpacked --strip-components 1
rm -rf clone`

// TestShipped builds a cluster with each kind of installation of the last commit, with its checkout gone.
func TestShipped(t *testing.T) {
	dir := t.TempDir()
	output, err := exec.CommandContext(t.Context(), "sh", "-c", ship, "sh", labtest.Root(t), dir).CombinedOutput()
	if err != nil || strings.Count(string(output), ": OK\n") != 3 {
		t.Fatalf("want an archive and two images, with their checksums: %v\n%s", err, output)
	}
	for _, kind := range []string{"installed", "unpacked"} {
		t.Run(kind, func(t *testing.T) {
			lab := labtest.Start(t, labtest.Options{})
			cluster := lean(t, lab, "cluster.controlPlane.replicas: 1", "cluster.workers: null")
			lab.MustRun(labtest.Workstation, filepath.Join(dir, kind, "bin", "furrow"), "up", "-f", cluster.File, "--timeout", "5m")
			if report := cluster.Status(); report.Phase != "Ready" || report.Owner != "cluster" {
				t.Errorf("phase %s and owner %s", report.Phase, report.Owner)
			}
		})
	}
}
