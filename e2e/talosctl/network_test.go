//go:build e2e

package talosctl

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

const nocloudImage = `apiVersion: harvesterhci.io/v1beta1
kind: VirtualMachineImage
metadata: {name: nocloud, namespace: default}
spec:
  displayName: nocloud
  sourceType: download
  url: https://factory.talos.dev/image/dc7b152cb3ea99b821fcb7340ce7168313ce393d663740b791c36f6e95fc8586/v1.12.1/nocloud-amd64.qcow2
`

// createWithCIData makes a VM whose cidata volume gives it an address.
func (c *cluster) createWithCIData(vm, image, address string) *node {
	c.t.Helper()
	c.Harvester("wait", "--for=condition=Imported", "virtualmachineimage/"+image)
	manifest := labtest.VMManifest(vm, c.Harvester("get", "virtualmachineimage", image, "-o", "jsonpath={.status.storageClassName}"))
	manifest = strings.NewReplacer("image-5rs6d", image, "          interfaces:", "            - {name: cidata, disk: {bus: virtio}}\n          interfaces:").Replace(manifest)
	network := "{version: 2, ethernets: {eth0: {addresses: [" + address + "/24], gateway4: 10.40.0.1, nameservers: {addresses: [10.40.0.1]}}}}"
	c.CreateOnHarvester(manifest + fmt.Sprintf("        - {name: cidata, cloudInitNoCloud: {userData: %q, networkData: %q}}\n", "#cloud-config\n", network))
	return &node{c, vm, address}
}

func (n *node) pull(image string) []string { return n.talosctl("image", "pull", image) }

func (c *cluster) wantEvent(name, subject string) {
	c.t.Helper()
	if !slices.ContainsFunc(c.Events(), func(e events.Event) bool { return e.Name == name && strings.HasPrefix(e.Subject, subject) }) {
		c.t.Errorf("no event %s about %s", name, subject)
	}
}

func TestStaticAddressBehindProxy(t *testing.T) {
	c := newCluster(t)
	c.CreateOnHarvester(nocloudImage)
	c.createWithCIData("metal", "image-5rs6d", "10.40.0.22")
	if got := c.AwaitEvent(patience, "address-assigned", "metal").Detail; got == "10.40.0.22/24" {
		t.Error("the metal image read cidata")
	}
	c.AddFault("no-dhcp-server")
	c.AddFault("internet-blocked-from-vlan")
	n := c.createWithCIData("vm1", "nocloud", "10.40.0.21")
	n.generate(n.address, "1.34.3")
	n.await(n.talosctl("get", "addresses", "--insecure"), "eth0/10.40.0.21/24")

	n.configure("one", "machine: {install: {$patch: delete}, env: {https_proxy: '"+labtest.Proxy+"', no_proxy: 10.40.0.0/24}}",
		"{apiVersion: v1alpha1, kind: LinkAliasConfig, name: net0, selector: {match: 'link.driver == \"virtio_net\"'}}",
		"{apiVersion: v1alpha1, kind: LinkConfig, name: net0, mtu: 1400, addresses: [{address: 10.40.0.21/24}], routes: [{gateway: 10.40.0.1}]}",
		"{apiVersion: v1alpha1, kind: ResolverConfig, nameservers: [{address: 10.40.0.1}, {address: 10.40.0.10}]}",
		"{apiVersion: v1alpha1, kind: TimeSyncConfig, ntp: {servers: ["+labtest.SiteHost+"]}}")
	n.await(n.talosctl("service", "kubelet"), "Health check successful")
	n.wantEvent("proxy", "ghcr.io:443")
	n.do(n.talosctl("get", "link", "eth0", "-o", "yaml"), "mtu: 1400", "alias: net0")
	n.do(n.talosctl("get", "resolvers"), "10.40.0.10")
	n.do(n.talosctl("get", "platformmetadata"), "nocloud")

	n.awaitNext("booting", func() { n.do(n.upgrade(strings.Replace(guideInstaller, "metal", "nocloud", 1)+":v1.12.2", "--force")) })
	n.await(n.talosctl("get", "addresses"), "eth0/10.40.0.21/24")
}
