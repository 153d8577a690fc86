package scenarios

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// expectPlatform checks what one of the guide's files must leave in the cluster.
func expectPlatform(t *testing.T, cluster *operator.Cluster) {
	t.Helper()
	releases := helmReleases(t, cluster)
	for _, name := range []string{"steward", "butler-crds", "butler-addons", "butler-controller", "butler-console"} {
		if !strings.HasPrefix(releases[name], "deployed") {
			t.Errorf("helm says %q of %s", releases[name], name)
		}
	}
	inventory := cluster.Kubectl("get", "providers.clusterctl.cluster.x-k8s.io", "-A", "-l", "clusterctl.cluster.x-k8s.io/core=inventory",
		"-o", `jsonpath={range .items[*]}{.metadata.name} {.type} {.version}{"\n"}{end}`)
	if diff := cmp.Diff([]string{
		"bootstrap-kubeadm BootstrapProvider v1.13.2", "control-plane-kubeadm ControlPlaneProvider v1.13.2", "cluster-api CoreProvider v1.13.2",
		"infrastructure-kubevirt InfrastructureProvider v0.11.2", "control-plane-steward ControlPlaneProvider v0.3.0",
	}, strings.Split(inventory, "\n")); diff != "" {
		t.Errorf("clusterctl's inventory (-want +got):\n%s", diff)
	}
	movable := cluster.Kubectl("get", "crds", "-l", "clusterctl.cluster.x-k8s.io", "-o", "name")
	for _, kind := range []string{"/clusters.", "/kubevirtclusters.", "/stewardcontrolplanes."} {
		if !strings.Contains(movable, kind) {
			t.Errorf("clusterctl would not find %s among\n%s", kind, movable)
		}
	}
	expectField(t, cluster, "providerconfig/harvester", "{.spec.harvester.networkName} {.spec.harvester.imageName}", "default/vlan40-workloads default/image-5rs6d")
	if password := cluster.Kubectl("-n", "butler-system", "get", "secret", "butler-console-admin", "-o", "jsonpath={.data.admin-password}"); password == "" {
		t.Error("the console has no password")
	}
	ingress := cluster.Kubectl("-n", "traefik", "get", "service", "traefik", "-o", "jsonpath={.status.loadBalancer.ingress[0].ip}")
	labtest.Eventually(t, operator.Patience, func() error {
		return cluster.Lab.Run(labtest.Workstation, "curl", "--fail", "--silent", "--show-error", "--noproxy", "*",
			"-H", "Host: butler."+cluster.Name+".local", "http://"+ingress).Err()
	})
}

// expectField checks a JSONPath of an object in Butler's namespace, or in none.
func expectField(t *testing.T, cluster *operator.Cluster, object, path, want string) {
	t.Helper()
	if got := cluster.Kubectl("-n", "butler-system", "get", object, "-o", "jsonpath="+path); got != want {
		t.Errorf("%s %s = %q, want %q", object, path, got, want)
	}
}
