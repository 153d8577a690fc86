//go:build e2e

package scenarios

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

const networksManifest = "github.com/kubernetes-sigs/gateway-api/releases/download/v1.4.1/experimental-install.yaml"

func networksFile(t *testing.T, lab *labtest.Lab, name, contents string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(lab.Home(), name), []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
}

// networksReady builds the cluster, which must show no blocker on the way.
func networksReady(t *testing.T, cluster *operator.Cluster) operator.Report {
	t.Helper()
	run := cluster.Up()
	report := run.Ready()
	if shown := run.BlockersShown(); len(shown) > 0 {
		t.Errorf("a healthy run showed the blockers %v", shown)
	}
	return report
}

func TestStaticAddressesPoolsAndPatches(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{Faults: []string{"no-dhcp-server"}})
	networksFile(t, lab, "storage.yaml", "machine:\n  nodeAnnotations: {example.com/patched: from-a-file}\n")
	networksFile(t, lab, "ssd.yaml", "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: ssd}, provisioner: driver.longhorn.io}")
	lab.Harvester("create", "-f", filepath.Join(lab.Home(), "ssd.yaml"))
	pools := func(disks int) string {
		const size = "cpu: 2, memoryMB: 4096, diskGB: 40"
		return fmt.Sprintf("cluster.workerPools: [{name: web, replicas: 1, %[1]s, addresses: [10.40.0.31/24], labels: {tier: web}}, "+
			"{name: disks, replicas: %[2]d, %[1]s, addresses: [10.40.0.41/24, 10.40.0.42/24], labels: {tier: storage}, extraDisks: [{sizeGB: 20}], "+
			"macs: [02-aa-00-00-00-41, 02-aa-00-00-00-42], storageClass: ssd, taints: [{key: dedicated, value: storage, effect: NoSchedule}]}]", size, disks)
	}
	cluster := operator.New(t, lab, operator.Example(t, "ha"),
		"providerConfig.harvester.imageName: null", "talos.schematic: null", "talos.discoveryService: none",
		"addons.loadBalancer.type: none", "network.loadBalancerPool: null",
		"network.addressing: static", "network.gateway: 10.40.0.1", "network.dnsServers: [10.40.0.1]", "network.mtu: 1450", "network.vipMode: talos",
		"cluster.controlPlane.replicas: 1", "cluster.controlPlane.addresses: [10.40.0.21/24]", "cluster.workers: null",
		pools(1),
		"talos.patches: [{patch: {machine: {kubelet: {extraConfig: {maxPods: 50}}}}}, {role: worker, patch: {machine: {kubelet: {extraConfig: {maxPods: 60}}}}}, "+
			"{pool: disks, file: storage.yaml}, {node: demo-web-0, patch: {machine: {kubelet: {extraConfig: {maxPods: 70}}}}}]")
	networksReady(t, cluster)
	// The cluster makes this node itself, from the imported image and its own copy of the patch file.
	cluster.Edit(pools(2))
	report := networksReady(t, cluster)
	// A new machine then answers at the address and the MAC of the old one.
	if progress := replaceNode(t, cluster, "demo-disks-1"); strings.Contains(progress, "BLOCKER") {
		t.Errorf("a healthy replacement showed a blocker:\n%s", progress)
	}
	if link := lab.MustRun("demo-disks-1", "ip", "link", "show", "eth0"); !strings.Contains(link, "02:aa:00:00:00:42") || !strings.Contains(link, "mtu 1450") {
		t.Errorf("the link is %q, want the listed MAC and an MTU of 1450", link)
	}

	if link := lab.MustRun("demo-web-0", "ip", "link", "show", "eth0"); !strings.Contains(link, "mtu 1450") {
		t.Errorf("a node of the first build has the link %q, want an MTU of 1450", link)
	}

	// Kubernetes lifts the taint a moment after a Node is Ready.
	labtest.Eventually(t, time.Minute, func() error {
		if strings.Contains(cluster.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].spec.taints[*].key}"), "not-ready") {
			return errors.New("a node still has the not-ready taint")
		}
		return nil
	})
	nodes := cluster.Kubectl("get", "nodes", "-o", `jsonpath={range .items[*]}{.metadata.name} {.status.addresses[?(@.type=="InternalIP")].address} `+
		`pods={.status.capacity.pods} tier={.metadata.labels.tier} taint={.spec.taints[*].key} note={.metadata.annotations.example\.com/patched}{"\n"}{end}`)
	if diff := cmp.Diff([]string{
		"demo-cp-0 10.40.0.21 pods=50 tier= taint=node-role.kubernetes.io/control-plane note=",
		"demo-disks-0 10.40.0.41 pods=60 tier=storage taint=dedicated note=from-a-file",
		"demo-disks-1 10.40.0.42 pods=60 tier=storage taint=dedicated note=from-a-file",
		"demo-web-0 10.40.0.31 pods=70 tier=web taint= note=",
	}, strings.Split(nodes, "\n")); diff != "" {
		t.Errorf("nodes (-want +got):\n%s", diff)
	}
	pods := cluster.Kubectl("get", "pods", "-A", "--field-selector", "spec.nodeName=demo-disks-0", "-o", "name")
	if !strings.Contains(pods, "longhorn-manager") || strings.Contains(pods, "cert-manager") {
		t.Errorf("the tainted pool runs %q, want Longhorn and no cert-manager", pods)
	}
	if daemons := cluster.Kubectl("get", "daemonsets", "-A", "-o", "name"); strings.Contains(daemons, "kube-vip") || !report.Node("demo-cp-0").HoldsVIP {
		t.Errorf("want Talos to hold the VIP, and got the DaemonSets %q and the nodes %v", daemons, report.Nodes)
	}
	if claims := lab.Harvester("get", "pvc", "-o", `jsonpath={.items[?(@.spec.storageClassName=="ssd")].metadata.name}`); strings.Count(claims, "-data0") != 2 {
		t.Errorf("the claims %q have the pool's storage class, want its two data disks", claims)
	}
	if images := importedImages(lab); len(images) != 1 || !strings.Contains(images[0], "nocloud") {
		t.Errorf("imported %v, want one nocloud image", images)
	}
	if plan := cluster.Report(0, "plan", "-f", cluster.File); len(plan.Changes) > 0 {
		t.Errorf("plan would still change %v", plan.Changes)
	}
}

func TestTalosVIPMoves(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := lean(t, lab, "cluster.workers: null", "network.vipMode: talos")
	networksReady(t, cluster)
	verifyTalosVIP(t, cluster)
	nodes := cluster.Status().Nodes
	first := slices.IndexFunc(nodes, func(n operator.Node) bool { return n.HoldsVIP })
	if first < 0 {
		t.Fatalf("no node holds the VIP: %v", nodes)
	}
	kubeconfig := cluster.Credentials("kubeconfig")

	lab.PowerOff(nodes[first].Name)
	lost := time.Now()
	labtest.Eventually(t, operator.Patience, func() error {
		return lab.Run(labtest.Workstation, "kubectl", "--kubeconfig", kubeconfig, "--request-timeout", "3s", "get", "nodes").Err()
	})
	t.Logf("the API answered on the VIP again after %s", time.Since(lost).Round(time.Second))
	report := cluster.Await("another node to hold the VIP", func(r operator.Report) bool {
		return slices.ContainsFunc(r.Nodes, func(n operator.Node) bool { return n.HoldsVIP && n.Name != nodes[first].Name })
	})
	if f, found := report.Finding("GratuitousARPFiltered"); found {
		t.Errorf("Talos announces the VIP only once, and yet: %s", f.Text())
	}
}

func TestSiteWithNoInternet(t *testing.T) {
	const mac, address, password = "02:aa:00:00:00:21", "10.40.0.21", "open-sesame-4711"
	lab := labtest.Start(t, labtest.Options{Faults: []string{"dhcp-reservation=" + mac + "@" + address}})
	depot := lab.Start(labtest.Spare, "furrow-lab-depot", lab.Home(), "nodes", password)
	cluster := operator.New(t, lab, operator.Example(t, "single-node"), "cluster.controlPlane.macs: ["+mac+"]")
	listed, charts := carryIn(t, cluster)
	labtest.Eventually(t, time.Minute, func() error {
		if !strings.Contains(depot.Stdout(), "ready") {
			return errors.New("the depot is not ready: " + depot.Stderr())
		}
		return nil
	})
	for _, fault := range []string{"no-internet", "internet-blocked-from-vlan", "internet-blocked-from-workstation", "dns-dead"} {
		lab.AddFault(fault)
	}
	networksFile(t, lab, "password", password+"\n")
	cluster.Edit(append(charts,
		"network.dnsServers: [10.40.0.10]", "talos.timeServers: [time.site.test]", "talos.discoveryService: none", "network.caRoots: [depot-443.pem]",
		`registries.mirrors: [{registry: registry.k8s.io, endpoints: ["https://depot.site.test"], skipFallback: true}, `+
			`{registry: "*", endpoints: ["https://depot.site.test:5000"], skipFallback: true}]`,
		`registries.hosts: [{host: "depot.site.test:5000", caFile: depot-5000.pem, username: nodes, passwordFile: password}]`)...)

	if got := networksReady(t, cluster).Node(cluster.ControlPlane(0)).Address; got != address {
		t.Errorf("the node has %s, want %s, which is reserved for its MAC", got, address)
	}
	expectPullsListed(t, lab, listed)
	lab.AwaitEvent(time.Second, "ntp", address)

	// The cluster downloads this itself, from a host that only network.caRoots vouches for.
	cluster.Edit(`addons.manifests: [{name: gateways, url: "https://10.40.0.10/` + networksManifest + `"}]`)
	networksReady(t, cluster)
	for _, want := range []string{"dns " + address, "https 5000 " + address, "https 443 " + address} {
		if !strings.Contains(depot.Stdout(), want) {
			t.Errorf("the depot never logged %q", want)
		}
	}
	cluster.Kubectl("get", "gateways", "-A")
	if refused := named(lab, "internet-refused"); len(refused) > 0 {
		t.Errorf("something asked for a public host: %v", refused)
	}
	if rendered := cluster.Furrow(0, "render", "-f", cluster.File).Stdout; strings.Contains(rendered, password) || !strings.Contains(rendered, "username: nodes") {
		t.Errorf("render must show the login without its password:\n%s", rendered)
	}
}

// TestPlatformWithNoInternet needs no VM: preflight reads every chart and manifest.
func TestPlatformWithNoInternet(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := operator.NewAsWritten(t, lab, operator.Guide(t, "single-node"))
	listed, copies := carryIn(t, cluster)
	lab.AddFault("no-internet")
	cluster.Edit(copies...)
	cluster.Report(0, "plan", "-f", cluster.File)
	if diff := cmp.Diff(listed, listImages(t, cluster, "inside").Images); diff != "" {
		t.Errorf("the copies have other images (-online +offline):\n%s", diff)
	}
	if refused := named(lab, "internet-refused"); len(refused) > 0 {
		t.Errorf("something asked for a public host: %v", refused)
	}
	t.Logf("%d images, from %d charts and manifests", len(listed), len(copies))

	cluster.Edit("addons.overrides.cluster-api: null")
	if lacking := cluster.Furrow(4, "images", "list", "-f", cluster.File).Stderr; !strings.Contains(lacking, "lacks the images of:\n  cluster-api") {
		t.Errorf("the manifest that was not carried in is not named: %s", lacking)
	}
}

type imageList struct {
	Images    []string
	Charts    []struct{ Addon, Repository, Name, Version string }
	Manifests []struct{ Addon, URL string }
}

// listImages takes a state directory of its own, so that no other command finds the charts in a cache.
func listImages(t *testing.T, cluster *operator.Cluster, stateDir string) (list imageList) {
	result := cluster.Furrow(0, "images", "list", "-f", cluster.File, "-o", "json", "--state-dir", filepath.Join(cluster.Lab.Home(), stateDir))
	if err := json.Unmarshal([]byte(result.Stdout), &list); err != nil {
		t.Fatal(err)
	}
	return list
}

// carryIn does what an operator does while there is still internet: it lists the images, and downloads each chart
// with helm. It returns the images, and the settings that use the local charts and the site's copies of the manifests.
func carryIn(t *testing.T, cluster *operator.Cluster) (images, settings []string) {
	list := listImages(t, cluster, "outside")
	for _, manifest := range list.Manifests {
		settings = append(settings, fmt.Sprintf("addons.overrides.%s.url: %s", manifest.Addon, strings.Replace(manifest.URL, "://", "://mirror.lab.internal/", 1)))
	}
	for i, chart := range list.Charts {
		source := []string{chart.Name, "--repo", chart.Repository}
		if strings.HasPrefix(chart.Repository, "oci://") {
			source = []string{chart.Repository + "/" + chart.Name}
		}
		pull := append([]string{"helm", "pull", "--version", chart.Version, "--destination", cluster.Lab.Home()}, source...)
		path := fmt.Sprintf("%s-%s.tgz", chart.Name, chart.Version)
		if i%2 == 0 {
			pull, path = append(pull, "--untar"), chart.Name
		}
		cluster.Lab.MustRun(labtest.Workstation, pull...)
		settings = append(settings, fmt.Sprintf("addons.overrides.%s.path: %s", chart.Addon, path))
	}
	return list.Images, settings
}

func expectPullsListed(t *testing.T, lab *labtest.Lab, listed []string) {
	pulled := map[string]bool{}
	for _, pull := range named(lab, "image-pull") {
		pulled[strings.TrimPrefix(pull.Subject, "mirror.lab.internal/")] = true
	}
	for image := range pulled {
		if !slices.Contains(listed, image) {
			t.Errorf("the node pulled %s, which is not in %v", image, listed)
		}
	}
	if len(pulled) == 0 {
		t.Error("the mirror saw no pull")
	}
	t.Logf("the node pulled %d of the %d images listed", len(pulled), len(listed))
}

func TestProxy(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{Faults: []string{"internet-blocked-from-vlan", "internet-blocked-from-workstation"}})
	cluster := operator.New(t, lab, operator.Example(t, "single-node"), "network.proxy.http: "+labtest.Proxy, "network.mtu: 1450",
		"addons.storage.type: none", "addons.loadBalancer.type: none", "network.loadBalancerPool: null")
	node := networksReady(t, cluster).Node(cluster.ControlPlane(0)).Address
	cluster.Edit(`addons.manifests: [{name: gateways, url: "https://` + networksManifest + `"}]`)
	networksReady(t, cluster)

	// Setting an MTU stops Talos's default DHCP, so the node has kept its address only if the config asks for it again.
	if link := lab.MustRun(cluster.ControlPlane(0), "ip", "address", "show", "enp1s0"); !strings.Contains(link, "mtu 1450") || !strings.Contains(link, node+"/24") {
		t.Errorf("the link is %q, want an MTU of 1450 and the leased address", link)
	}

	requests := named(lab, "proxy")
	for host, client := range map[string]string{"helm.cilium.io": "192.168.77.10", "ghcr.io": node, "quay.io": node, "github.com": node} {
		if !slices.ContainsFunc(requests, func(e events.Event) bool { return e.Subject == host+":443" && strings.Contains(e.Detail, client+":") }) {
			t.Errorf("%s never asked the proxy for %s", client, host)
		}
	}
	for _, request := range requests {
		if strings.HasPrefix(request.Subject, "10.") || strings.HasPrefix(request.Subject, "192.168.") || strings.HasPrefix(request.Subject, "furrow.") {
			t.Errorf("a request for the site's own %s went through the proxy", request.Subject)
		}
	}
}
