//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/manifests"
)

// runModel times butler.sh to its own end, which waits for less than Furrow does. Off the clock, it then
// checks that the cluster does come up.
func runModel(b *testing.B, lab *labtest.Lab, args ...string) (result build) {
	command := append([]string{"timeout", fmt.Sprint(patience.Seconds()), filepath.Join(labtest.Root(b), "e2e", "bench", "butler.sh"), kubeVIP(b, lab)}, args...)
	began := time.Now()
	output := lab.MustRun(labtest.Workstation, command...)
	result.took = time.Since(began)
	for line := range strings.Lines(output + "\n") {
		if strings.HasPrefix(line, "[") {
			fmt.Print("  ", line)
		}
	}

	labtest.Eventually(b, 3*time.Minute, func() error {
		if _, all := onEvery(lab, haNodes, "node-ready"); !all {
			return fmt.Errorf("the model left nodes that are not Ready")
		}
		return nil
	})
	lab.AwaitEvent(3*time.Minute, "longhorn-disk-ready", "")
	result.charts = chartsIn(b, lab.MustRun(labtest.Workstation,
		"helm", "list", "-A", "-o", "json", "--kube-insecure-skip-tls-verify", "--kubeconfig", filepath.Join(lab.Home(), "butler", "kubeconfig")))
	return result
}

// kubeVIP writes Furrow's manifest for the model, as Butler's is for a release that the lab does not have.
func kubeVIP(b *testing.B, lab *labtest.Lab) (path string) {
	manifest, err := template.ParseFS(manifests.FS, "addons/kube-vip.yaml")
	check(b, err)
	var text bytes.Buffer
	check(b, manifest.Execute(&text, struct {
		Version, VIPLease, VIPLink string
		VIP                        netip.Addr
	}{"v1.1.2", "kube-vip-lease", "enp1s0", netip.MustParseAddr("10.40.0.231")}))
	path = filepath.Join(lab.Home(), "kube-vip.yaml")
	check(b, os.WriteFile(path, text.Bytes(), 0o600))
	return path
}
