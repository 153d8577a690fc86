package addons

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// everything returns a spec with every addon of the catalogue.
func everything() spec.Spec {
	s := cluster(3, 2, 1)
	s.Addons.Platform.Type, s.Addons.GitOps.Type = spec.Butler, spec.Flux
	s.ProviderConfig.Harvester = spec.Harvester{Namespace: "vms", NetworkName: "vms/net"}
	return s
}

func namesOf(plan []Addon) (names []string) {
	for _, addon := range plan {
		names = append(names, addon.Name)
	}
	return names
}

// applied returns a manifest's objects as JSON, by kind and name.
func applied(t *testing.T, addon Addon) map[string]string {
	t.Helper()
	objects := map[string]string{}
	for _, object := range must(NewInstaller(nil, "").objects(t.Context(), addon))(t) {
		objects[object.GetKind()+" "+object.GetName()] = string(must(json.Marshal(object))(t))
	}
	return objects
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %s", text, part)
		}
	}
}

func TestTheReaderKnowsTheCatalogue(t *testing.T) {
	if diff := cmp.Diff(Names(), slices.Sorted(slices.Values(namesOf(must(Plan(everything()))(t))))); diff != "" {
		t.Errorf("names (-spec +catalogue):\n%s", diff)
	}
}

func TestThePlatformFollowsItsKeys(t *testing.T) {
	s := everything()
	s.Addons.CAPI.Version, s.Addons.Console.Version = "1.14.2", "0.14.1"
	s.Addons.Console.Ingress = spec.ConsoleIngress{Enabled: true, TLS: true}
	s.MultiTenancyMode, s.ControlPlaneExposure.Mode = "Enforced", "Gateway"
	wantAll(t, planned(t, s, "capi-kubeadm-bootstrap").Origin(), "/v1.14.2/bootstrap-components.yaml")
	wantAll(t, planned(t, s, ButlerConsole).Origin(), "0.14.1")
	wantAll(t, string(planned(t, s, ButlerConsole).Values), `"host":"butler.c.local"`, `"secretName":"butler-console-tls"`, `"path":"/ws"`)
	wantAll(t, string(planned(t, s, "butler-addons").Values), `"mode":"Enforced"`)
	cilium := planned(t, s, Cilium)
	wantAll(t, fmt.Sprintf("%s %s", cilium.DependsOn, cilium.Values), "[gateway-api]", `"gatewayAPI":{"enabled":true}`)
	wantAll(t, string(cilium.Values), `"rollOutCiliumPods":true`, `"rollOutPods":true`) // or a running Cilium ignores the switch
	wantAll(t, strings.Join(Advice(s), "\n"), "https://butler.c.local", "admin-password")

	s.Addons.CAPI.Enabled, s.Addons.Console.Enabled = new(false), new(false)
	for _, name := range namesOf(must(Plan(s))(t)) {
		if strings.HasPrefix(name, "capi-") || slices.Contains([]string{"cluster-api", "butler-controller", ButlerConsole}, name) {
			t.Errorf("%s is planned", name)
		}
	}
}

func TestTheControllersImageIsSplitForItsChart(t *testing.T) {
	for given, want := range map[spec.Component]image{
		{Version: "latest"}:                   {"", "latest"},
		{Image: "r:5000/c"}:                   {"r:5000/c", ""},
		{Image: "r/c:1"}:                      {"r/c", "1"},
		{Image: "r/c:1", Version: "2"}:        {"r/c", "2"},
		{Image: "r/c@sha256:a", Version: "2"}: {"r/c@sha256", "a"},
	} {
		if got := controllerImage(given); *got != want {
			t.Errorf("%+v gives %+v, want %+v", given, got, want)
		}
	}
}

func TestButlerIsGivenHarvesterAndTheTenantSettings(t *testing.T) {
	s := everything()
	s.NetworkPool = spec.NetworkPool{
		CIDR: netip.MustParsePrefix("192.0.2.0/24"), TenantAllocation: spec.TenantAllocation{Defaults: spec.TenantShare{NodesPerTenant: 2}},
	}
	s.ProviderNetwork.Mode = "ipam"
	addon := planned(t, s, ButlerProvider)
	addon.shape.Facts = Facts{Image: "vms/imported", HarvesterKubeconfig: []byte("key")}
	objects := applied(t, addon)
	wantAll(t, objects["Secret harvester-kubeconfig"], `"kubeconfig":"a2V5"`)
	wantAll(t, objects["ProviderConfig harvester"], `"imageName":"vms/imported"`, `"networkName":"vms/net"`, `"network":{"mode":"ipam"}`)
	wantAll(t, objects["NetworkPool c-underlay"], `"spec":{"cidr":"192.0.2.0/24"}`)
}

func TestAProviderIsInstalledAsClusterctlWould(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: manager}, spec: {gates: "${GATES:=none}"}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: planes},
 spec: {conversion: {webhook: {clientConfig: {caBundle: Cg==}}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: core}, subjects: [{namespace: capi-system}]}
`)
	}))
	defer server.Close()
	s := everything()
	s.Addons.Overrides = map[string]spec.AddonSource{"capi-steward": {URL: server.URL, Version: "0.3.1"}}
	objects := applied(t, planned(t, s, "capi-steward"))
	const labels = `"cluster.x-k8s.io/provider":"control-plane-steward","clusterctl.cluster.x-k8s.io":""`
	wantAll(t, objects["Deployment manager"], `"gates":"none"`, `"furrow.dev/addon":"capi-steward"`)
	wantAll(t, objects["CustomResourceDefinition planes"], labels, `"clientConfig":{}`)
	wantAll(t, objects["ClusterRoleBinding core"], `"namespace":"capi-system"`)
	wantAll(t, objects["CustomResourceDefinition providers.clusterctl.cluster.x-k8s.io"], `"clusterctl.cluster.x-k8s.io/core":"inventory"`)
	wantAll(t, objects["Provider control-plane-steward"], labels, `"providerName":"steward"`, `"type":"ControlPlaneProvider"`, `"version":"v0.3.1"`)
}
