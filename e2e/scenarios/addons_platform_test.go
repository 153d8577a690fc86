//go:build e2e

package scenarios

import (
	"encoding/base64"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// TestPlatform runs the guide's single-node file as it is, changes the tenant settings and the credentials, and
// then has `furrow verify` look at the cluster, whole and broken.
func TestPlatform(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	t.Run("a manifest that cannot be had ends up before any VM exists", func(t *testing.T) { platformIsFetchedInPreflight(t, lab.For(t)) })

	cluster := operator.NewAsWritten(t, lab, operator.Guide(t, "single-node"))
	run := cluster.Up()
	run.Ready()
	if shown := run.BlockersShown(); len(shown) > 0 {
		t.Errorf("a healthy run showed the blockers %v", shown)
	}
	expectPlatform(t, cluster)
	t.Run("tenant settings change", func(t *testing.T) { platformChanges(t, cluster.For(t)) })
	t.Run("the platform gets renewed credentials", func(t *testing.T) { platformFollowsRenewal(t, cluster.For(t)) })
	t.Run("verify passes, and cleans up after other runs", func(t *testing.T) { verifyOneNode(t, cluster.For(t)) })
	t.Run("verify names what is broken", func(t *testing.T) { verifyBreakage(t, cluster.For(t)) })
}

func platformChanges(t *testing.T, cluster *operator.Cluster) {
	cluster.Edit("multiTenancyMode: Enforced",
		"controlPlaneExposure: {mode: Ingress, hostname: '*.k8s.example.com', ingressClassName: traefik, controllerType: traefik, gatewayRef: a/b}",
		"networkPool: {cidr: 192.0.2.0/24, reserved: [{cidr: 192.0.2.0/28, description: routers}], "+
			"tenantAllocation: {start: 192.0.2.16, end: 192.0.2.200, defaults: {lbPoolPerTenant: 4, nodesPerTenant: 6}}}",
		"providerNetwork: {mode: ipam, poolRefs: [{name: pool, priority: 1}], gateway: 192.0.2.1, dnsServers: [192.0.2.2], subnet: 192.0.2.0/24, "+
			"loadBalancer: {allocationMode: elastic, initialPoolSize: 1, defaultPoolSize: 3, growthIncrement: 1}, "+
			"quotaPerTenant: {maxLoadBalancerIPs: 9, maxNodeIPs: 7}}")
	cluster.Up().Ready()
	expectField(t, cluster, "butlerconfig/butler", "{.spec.multiTenancy.mode} {.spec.controlPlaneExposure.mode}", "Enforced Ingress")
	expectField(t, cluster, "networkpool/"+cluster.Name+"-underlay", "{.spec.tenantAllocation.defaults.nodesPerTenant}", "6")
	expectField(t, cluster, "providerconfig/harvester", "{.spec.network.mode} {.spec.network.quotaPerTenant.maxNodeIPs}", "ipam 7")

	cluster.Edit("controlPlaneExposure: null")
	cluster.Up().Ready()
	expectField(t, cluster, "butlerconfig/butler", "{.spec.multiTenancy.mode}{.spec.controlPlaneExposure}", "Enforced")
}

// platformFollowsRenewal lets the token expire, and gives the workstation another.
func platformFollowsRenewal(t *testing.T, cluster *operator.Cluster) {
	lab := cluster.Lab
	lab.Harvester("-n", "default", "create", "serviceaccount", "renewed")
	lab.Harvester("create", "clusterrolebinding", "renewed", "--clusterrole=cluster-admin", "--serviceaccount=default:renewed")
	token := lab.Harvester("-n", "default", "create", "token", "renewed")
	lab.AddFault("token-expired")
	cluster.AwaitFinding("HarvesterUnauthorized")

	lab.MustRun(labtest.Workstation, "kubectl", "--kubeconfig", lab.HarvesterKubeconfig(), "config", "set-credentials", "local", "--token", token)
	cluster.Up().Ready()
	labtest.Eventually(t, operator.Patience, func() error {
		copied, err := base64.StdEncoding.DecodeString(cluster.Kubectl("-n", "butler-system", "get", "secret", "harvester-kubeconfig", "-o", "jsonpath={.data.kubeconfig}"))
		if err == nil && !strings.Contains(string(copied), token) {
			err = errors.New("the platform's kubeconfig lacks the new token")
		}
		return err
	})
}

func platformIsFetchedInPreflight(t *testing.T, lab *labtest.Lab) {
	cluster := operator.NewAsWritten(t, lab, operator.Example(t, "single-node"), "addons.overrides.capi-kubevirt.version: v0.99.0")
	cluster.StateDir = filepath.Join(lab.Home(), "preflight")
	cluster.ExpectFinding(cluster.Up().End(4), "ChartUnavailable", "v0.99.0/infrastructure-components.yaml", "addons.overrides.capi-kubevirt")
	if made := named(lab, "disk-created"); len(made) > 0 {
		t.Errorf("the disks %v were made", made)
	}
	if text := cluster.Furrow(4, "plan", "-f", cluster.File).Stdout; !strings.Contains(text, "ChartUnavailable") {
		t.Errorf("plan said:\n%s", text)
	}
}
