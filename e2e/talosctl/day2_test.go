//go:build e2e

package talosctl

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/programs"
	"github.com/furrow-dev/furrow/e2e/internal/site"
)

const (
	guideInstaller = "factory.talos.dev/metal-installer/dc7b152cb3ea99b821fcb7340ce7168313ce393d663740b791c36f6e95fc8586"
	bootIDFile     = "/proc/sys/kernel/random/boot_id"
)

func startSingle(t *testing.T, kubernetes string, patches ...string) *node {
	n := newCluster(t).create("vm1")
	n.generate(n.address, kubernetes)
	n.configure("one", patches...)
	n.bootstrap()
	n.addCNI()
	n.AwaitEvent(patience, "node-ready", n.vm)
	return n
}

func (n *node) field(path string) []string {
	return n.kubectl("get", "node", "one", "-o", "jsonpath="+path)
}

// awaitBoot waits until Kubernetes has heard from the boot that is running now.
func (n *node) awaitBoot() (id string) {
	n.t.Helper()
	n.await(n.talosctl("read", bootIDFile))
	id = n.output(n.talosctl("read", bootIDFile))
	n.await(n.field("{.status.nodeInfo.bootID}"), id)
	return id
}

func (n *node) upgrade(image string, flags ...string) []string {
	return n.talosctl(append([]string{"upgrade", "--wait=false", "--image", image}, flags...)...)
}

func TestTalosUpgrade(t *testing.T) {
	n := startSingle(t, "1.34.3")
	first := n.awaitBoot()
	n.do(n.kubectl("create", "deployment", "idle", "--image", "registry.k8s.io/pause:3.10"))
	n.await(n.kubectl("get", "pods"), "Running")
	evicted := n.output(n.kubectl("get", "pods", "-o", "name"))

	n.step("images that are no installer")
	n.refused(n.upgrade(guideInstaller+":v1.12.99"), "not found")
	n.refused(n.upgrade("factory.talos.dev/metal-installer/"+strings.Repeat("0", 64)+":v1.12.2"), "not found")
	n.refused(n.upgrade("registry.k8s.io/pause:3.10"), "error validating installer image")
	n.refused(n.talosctl("etcd", "forfeit-leadership"), "only one member")

	n.step("an upgrade drains, and lifts its own cordon")
	n.awaitNext("upgrade-confirmed", func() { n.do(n.upgrade(guideInstaller + ":v1.12.2")) })
	if n.awaitBoot() == first {
		t.Error("the boot ID did not change")
	}
	n.await(n.field("{.status.nodeInfo.osImage} cordoned={.spec.unschedulable}."), "v1.12.2", "cordoned=.")
	n.do(n.talosctl("get", "extensions"), "iscsi-tools")
	n.refused(n.kubectl("get", evicted), "NotFound")
	n.await(n.kubectl("get", "pods"), "Running")

	n.step("a failed boot rolls back, and another's cordon stays")
	n.do(n.kubectl("cordon", "one"))
	n.AddFault("upgrade-boot-fails=vm1")
	n.awaitNext("upgrade-reverted", func() { n.do(n.upgrade(guideInstaller + ":v1.12.3")) })
	n.awaitBoot()
	n.do(n.field("{.status.nodeInfo.osImage} cordoned={.spec.unschedulable}"), "v1.12.2", "cordoned=true")
	n.ClearFault("upgrade-boot-fails")

	n.step("a staged upgrade that hangs, to an installer without extensions")
	n.AddFault("upgrade-boot-hangs=vm1")
	n.awaitNext("boot-hung", func() { n.do(n.upgrade("ghcr.io/siderolabs/installer:v1.12.4", "--stage")) })
	n.awaitNext("running", func() { n.ClearFault("upgrade-boot-hangs") })
	n.do(n.talosctl("version", "--short"), "v1.12.4")
	if extensions := n.output(n.talosctl("get", "extensions")); strings.Contains(extensions, "iscsi") {
		t.Errorf("the extensions outlived the installer:\n%s", extensions)
	}
	n.awaitNext("running", func() { n.do(n.talosctl("rollback")) })
	n.do(n.talosctl("version", "--short"), "v1.12.2")
}

func TestKubernetesUpgrade(t *testing.T) {
	if _, err := programs.FindOlderKubernetes(); err != nil {
		t.Skip(err)
	}
	n := startSingle(t, programs.OlderKubernetes[1:])
	n.do(n.field("{.status.nodeInfo.kubeletVersion}"), programs.OlderKubernetes)
	n.do(n.kubectl("get", "--raw", "/version"), programs.OlderKubernetes)

	n.do(n.talosctl("upgrade-k8s", "--to", "1.34.3"))
	n.do(n.field("{.status.nodeInfo.kubeletVersion}"), "v1.34.3")
	n.do(n.kubectl("get", "--raw", "/version"), "v1.34.3")
	n.do(n.kubectl("-n", "kube-system", "get", "daemonset", "kube-proxy", "-o", "wide"), "kube-proxy:v1.34.3")
}

func TestChangesAndRestarts(t *testing.T) {
	n := startSingle(t, "1.34.3", "machine: {kubelet: {extraConfig: {registerWithTaints: [{key: born, effect: PreferNoSchedule}]}}}")
	first := n.awaitBoot()
	n.do(n.kubectl("create", "deployment", "idle", "--image", "registry.k8s.io/pause:3.10"))

	n.step("live changes")
	n.do(n.patch("no-reboot", `{machine: {nodeLabels: {a: label}, nodeAnnotations: {a: note}, nodeTaints: {later: PreferNoSchedule},
  sysctls: {net.ipv4.tcp_keepalive_time: "77"}, kubelet: {extraConfig: {maxPods: 55}}}, cluster: {scheduler: {extraArgs: {v: "1"}}}}`))
	n.await(n.field("{.metadata.labels.a} {.metadata.annotations.a} {.spec.taints[*].key} {.status.capacity.pods}"), "label note", "born", "later", "55")
	n.do(n.talosctl("read", "/proc/sys/net/ipv4/tcp_keepalive_time"), "77")
	n.await(n.kubectl("-n", "kube-system", "get", "pod", "kube-scheduler-one", "-o", "yaml"), "--v=1")
	n.do(n.patch("auto", "{apiVersion: v1alpha1, kind: TimeSyncConfig, ntp: {servers: [198.51.100.10]}}"), "without a reboot")
	n.await(n.talosctl("get", "timeservers"), "198.51.100.10")
	const file = "machine: {files: [{op: create, path: /var/note, content: written, permissions: 0o644}]}"
	n.refused(n.patch("no-reboot", file), "can't be applied in immediate mode")
	if n.awaitBoot() != first {
		t.Error("a live change rebooted the node")
	}

	n.step("a change that needs a reboot")
	n.awaitNext("running", func() { n.do(n.patch("auto", file), "with a reboot") })
	n.do(n.talosctl("read", "/var/note"), "written")
	n.awaitBoot()

	n.step("the power button")
	n.awaitNext("shutdown", func() {
		// Some kubectl versions put the server's path before a raw one, so name a server that has none.
		n.Harvester("--server", "https://"+site.HarvesterAddress, "replace", "--raw",
			"/k8s/clusters/local/apis/subresources.kubevirt.io/v1/namespaces/default/virtualmachines/vm1/restart", "-f", "/dev/null")
	})
	n.awaitNext("running", func() {})

	n.step("a power cut, with no registry to pull from afterwards")
	// An older pod's status may still be that of the boot before, so only a new pod is known to run.
	n.awaitBoot()
	n.do(n.kubectl("run", "witness", "--image", "registry.k8s.io/pause:3.10"))
	n.await(n.kubectl("get", "pod", "witness", "-o", "jsonpath={.status.containerStatuses[0].ready}"), "true")
	n.AddFault("power-off=vm1")
	n.AddFault("pull-not-found")
	cut := time.Now().Truncate(time.Second)
	n.awaitNext("running", func() { n.ClearFault("power-off") })
	n.awaitBoot()
	n.await(n.kubectl("get", "pod", "witness", "-o", "jsonpath={.status.containerStatuses[0].lastState.terminated.reason} {.status.containerStatuses[0].ready}"), "Unknown true")
	// The pod that went through every restart runs again too.
	labtest.Eventually(t, patience, func() error {
		since := n.output(n.kubectl("get", "pods", "-l", "app=idle", "-o", "jsonpath={.items[*].status.containerStatuses[?(@.ready==true)].state.running.startedAt}"))
		if started, err := time.Parse(time.RFC3339, since); err != nil || started.Before(cut) {
			time.Sleep(time.Second)
			return fmt.Errorf("pod idle has run since %q, and the power was cut at %s", since, cut)
		}
		return nil
	})
}
