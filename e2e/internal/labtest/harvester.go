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
	l.CreateOnHarvester(VMManifest(name, class))
}

// CreateOnHarvester creates the objects of a manifest.
func (l *Lab) CreateOnHarvester(manifest string) {
	l.t.Helper()
	cmd := l.Command(Workstation, "kubectl", "--kubeconfig", l.HarvesterKubeconfig(), "create", "-f", "-")
	cmd.Stdin = strings.NewReader(manifest)
	if output, err := cmd.CombinedOutput(); err != nil {
		l.t.Fatalf("create on Harvester: %v\n%s\n%s", err, output, manifest)
	}
}

// PowerOff cuts a VM's power, and keeps it off until PowerOn.
func (l *Lab) PowerOff(vm string) {
	l.t.Helper()
	l.AddFault("power-off=" + vm)
}

// PowerOn lets a VM boot after PowerOff. It does not wait.
func (l *Lab) PowerOn(vm string) {
	l.t.Helper()
	l.ClearFault("power-off=" + vm)
}

// DeleteVM deletes a VM as kubectl does, which leaves its disks, and returns once it is gone.
func (l *Lab) DeleteVM(vm string) {
	l.t.Helper()
	l.Harvester("delete", "virtualmachine", vm)
}

// EnableManagedDHCP turns the addon on, with a pool for the VLAN whose server is 10.40.0.2. The
// gateway's own DHCP is turned off.
func (l *Lab) EnableManagedDHCP(start, end string, exclude ...string) {
	l.t.Helper()
	l.AddFault("no-dhcp-server")
	l.Harvester("-n", "harvester-system", "patch", "addon", "harvester-vm-dhcp-controller", "--type=merge", "-p", `{"spec":{"enabled":true}}`)
	l.CreateOnHarvester(fmt.Sprintf(`apiVersion: network.harvesterhci.io/v1alpha1
kind: IPPool
metadata: {name: vlan40, namespace: default}
spec:
  networkName: default/vlan40-workloads
  ipv4Config: {serverIP: 10.40.0.2, cidr: 10.40.0.0/24, router: 10.40.0.1, dns: [10.40.0.1], pool: {start: %s, end: %s, exclude: [%s]}}
`, start, end, strings.Join(exclude, ", ")))
	l.Harvester("wait", "--for=condition=AgentReady", "ippool/vlan40")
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
