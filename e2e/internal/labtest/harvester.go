package labtest

import (
	_ "embed" // for vm.yaml
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

//go:embed vm.yaml
var vmTemplate string

// VMManifest is a VM with a system disk of the given storage class and one data disk, in YAML.
func VMManifest(name, class string) string {
	return strings.NewReplacer("NAME", name, "CLASS", class).Replace(vmTemplate)
}

// HarvesterKubeconfig is the path of the workstation's kubeconfig for Harvester.
func (l *Lab) HarvesterKubeconfig() string {
	return filepath.Join(l.Home(), ".butler", "harvester-kubeconfig")
}

// Harvester runs kubectl against Harvester. It must succeed.
func (l *Lab) Harvester(args ...string) string {
	l.t.Helper()
	return l.MustRun(Workstation, append([]string{"kubectl", "--kubeconfig", l.HarvesterKubeconfig()}, args...)...)
}

// CreateVM makes a VM from the guide's image, as someone other than Furrow would.
func (l *Lab) CreateVM(name string) {
	l.t.Helper()
	class := l.Harvester("get", "virtualmachineimage", "image-5rs6d", "-o", "jsonpath={.status.storageClassName}")
	cmd := l.Command(Workstation, "kubectl", "--kubeconfig", l.HarvesterKubeconfig(), "create", "-f", "-")
	cmd.Stdin = strings.NewReader(VMManifest(name, class))
	if output, err := cmd.CombinedOutput(); err != nil {
		l.t.Fatalf("create VM %s: %v\n%s", name, err, output)
	}
}

// AwaitAddress returns the address that a VM has from DHCP, once its guest agent reports one.
func (l *Lab) AwaitAddress(timeout time.Duration, vm string) (address string) {
	l.t.Helper()
	leased := regexp.MustCompile(`10\.40\.0\.1\d\d`)
	Eventually(l.t, timeout, func() error {
		for _, event := range l.Events() {
			if event.Name == "vm-addresses" && event.Subject == vm {
				address = leased.FindString(event.Detail)
			}
		}
		if address == "" {
			return fmt.Errorf("VM %s has no address", vm)
		}
		return nil
	})
	return address
}
