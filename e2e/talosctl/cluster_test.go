//go:build e2e

package talosctl

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

const patience = 2 * time.Minute

// cluster is a set of generated configs in a lab.
type cluster struct {
	*labtest.Lab
	t *testing.T
}

// node is a VM of the cluster.
type node struct {
	*cluster
	vm, address string
}

func newCluster(t *testing.T) *cluster { return &cluster{labtest.Start(t, labtest.Options{}), t} }

func (c *cluster) file(name string) string { return filepath.Join(c.Home(), name) }

func (c *cluster) step(name string) { c.t.Log(time.Now().Format(time.TimeOnly), name) }

func (c *cluster) generate(endpoint, kubernetes string) {
	c.t.Helper()
	c.MustRun(labtest.Workstation, "talosctl", "gen", "config", "test", "https://"+endpoint+":6443", "--output", c.Home(),
		"--kubernetes-version", kubernetes, "--install-disk", "/dev/vda", "--with-docs=false", "--with-examples=false",
		"--config-patch", "cluster: {allowSchedulingOnControlPlanes: true, network: {cni: {name: none}}}")
}

func (c *cluster) create(vm string) *node {
	c.t.Helper()
	c.CreateVM(vm)
	return &node{c, vm, c.AwaitAddress(patience, vm)}
}

func (c *cluster) kubectl(args ...string) []string {
	return append([]string{"kubectl", "--kubeconfig", c.file("kubeconfig"), "--request-timeout=10s"}, args...)
}

func (n *node) talosctl(args ...string) []string {
	return append([]string{"timeout", "200", "talosctl", "--talosconfig", n.file("talosconfig"), "-e", n.address, "-n", n.address}, args...)
}

// check runs a command, and fails unless it ends as wanted and has printed each text.
func (c *cluster) check(command []string, succeeds bool, texts ...string) error {
	result := c.Run(labtest.Workstation, command...)
	output := result.Stdout + result.Stderr
	if (result.ExitCode == 0) != succeeds {
		return fmt.Errorf("%v: exit code %d:\n%s", command, result.ExitCode, output)
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			return fmt.Errorf("%v did not print %q:\n%s", command, text, output)
		}
	}
	return nil
}

func (c *cluster) do(command []string, texts ...string) {
	c.t.Helper()
	if err := c.check(command, true, texts...); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) refused(command []string, text string) {
	c.t.Helper()
	if err := c.check(command, false, text); err != nil {
		c.t.Error(err)
	}
}

func (c *cluster) await(command []string, texts ...string) {
	c.t.Helper()
	labtest.Eventually(c.t, patience, func() error {
		err := c.check(command, true, texts...)
		if err != nil {
			time.Sleep(time.Second) // each try starts a large program
		}
		return err
	})
}

func (c *cluster) output(command []string) string {
	c.t.Helper()
	return strings.TrimSpace(c.MustRun(labtest.Workstation, command...))
}

// awaitNext runs action, and waits for one more event of that name about the node than there was before.
func (n *node) awaitNext(name string, action func()) {
	n.t.Helper()
	before := n.count(name)
	action()
	labtest.Eventually(n.t, patience, func() error {
		if n.count(name) == before {
			return fmt.Errorf("no new event %s about %s", name, n.vm)
		}
		return nil
	})
}

func (n *node) count(name string) (count int) {
	for _, event := range n.Events() {
		if event.Name == name && event.Subject == n.vm {
			count++
		}
	}
	return count
}

// configure takes the node out of maintenance as a control plane.
func (n *node) configure(hostname string, patches ...string) {
	n.t.Helper()
	command := n.talosctl("apply-config", "--insecure", "-f", n.file("controlplane.yaml"))
	for _, patch := range append(patches, "{apiVersion: v1alpha1, kind: HostnameConfig, auto: 'off', hostname: "+hostname+"}") {
		command = append(command, "-p", patch)
	}
	n.await(command)
}

func (n *node) patch(mode, patch string) []string {
	return n.talosctl("patch", "machineconfig", "--mode", mode, "-p", patch)
}

func (n *node) bootstrap(flags ...string) {
	n.t.Helper()
	n.await(n.talosctl(append([]string{"bootstrap"}, flags...)...))
	n.do(n.talosctl("kubeconfig", "--force", n.file("kubeconfig")))
	n.AwaitEvent(patience, "node-registered", n.vm)
}

// addCNI gives the node the least network that makes kubelet ready.
func (n *node) addCNI() {
	n.t.Helper()
	const list = `{"cniVersion": "0.3.1", "name": "test", "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}`
	if err := os.WriteFile(n.file("cni.conflist"), []byte(list), 0o644); err != nil {
		n.t.Fatal(err)
	}
	n.MustRun(n.vm, "cp", n.file("cni.conflist"), "/proc/1/root/etc/cni/net.d/")
}
