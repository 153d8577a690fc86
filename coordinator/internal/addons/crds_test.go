package addons

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

const everyTenantKey = `
multiTenancyMode: Enforced
controlPlaneExposure: {mode: Gateway, hostname: "*.k8s.example.com", ingressClassName: traefik, controllerType: traefik, gatewayRef: a/b}
networkPool:
  name: pool
  cidr: 192.0.2.0/24
  reserved: [{cidr: 192.0.2.0/28, description: routers}]
  tenantAllocation: {start: 192.0.2.16, end: 192.0.2.200, defaults: {lbPoolPerTenant: 4, nodesPerTenant: 6}}
providerNetwork:
  mode: ipam
  poolRefs: [{name: pool, priority: 1}]
  gateway: 192.0.2.1
  dnsServers: [192.0.2.2]
  subnet: 192.0.2.0/24
  loadBalancer: {allocationMode: elastic, initialPoolSize: 1, defaultPoolSize: 3, growthIncrement: 1}
  quotaPerTenant: {maxLoadBalancerIPs: 9, maxNodeIPs: 7}
`

// Butler's files say 0 for "unset", which its CRDs refuse.
const zeroTenantKeys = `
networkPool: {cidr: 192.0.2.0/24, tenantAllocation: {start: 192.0.2.16, end: 192.0.2.200, defaults: {lbPoolPerTenant: 0, nodesPerTenant: 0}}}
providerNetwork: {loadBalancer: {initialPoolSize: 0}, quotaPerTenant: {maxLoadBalancerIPs: 0, maxNodeIPs: 0}}
`

func TestOurObjectsPassUpstreamsCRDs(t *testing.T) {
	always := []string{"ButlerConfig", "IPAddressPool", "L2Advertisement", "Provider", "ProviderConfig"}
	withPool := slices.Sorted(slices.Values(append(always, "NetworkPool")))
	for name, c := range map[string]struct {
		keys  string
		kinds []string
	}{"the example": {"", always}, "every key": {everyTenantKey, withPool}, "zeroes": {zeroTenantKeys, withPool}} {
		t.Run(name, func(t *testing.T) {
			// What needs no CRD comes first, so that it fails on every machine alike.
			objects := ownObjects(t, c.keys)
			crds := upstreamCRDs(t)
			var checked []string
			for _, object := range objects {
				crd, known := crds[object.GetKind()]
				if !known {
					continue
				}
				checked = append(checked, object.GetKind())
				if err := admit(crd, object); err != nil {
					t.Errorf("%s %s: %v", object.GetKind(), object.GetName(), err)
				}
				object.Object["misspelt"] = true
				if admit(crd, object) == nil {
					t.Errorf("%s passes with a field that its CRD lacks", object.GetKind())
				}
			}
			if slices.Sort(checked); !slices.Equal(slices.Compact(checked), c.kinds) {
				t.Errorf("checked %v, want %v", checked, c.kinds)
			}
		})
	}
}

// ownObjects returns what Furrow itself writes for the HA example with more keys.
func ownObjects(t *testing.T, keys string) (objects []*unstructured.Unstructured) {
	t.Helper()
	example := must(os.ReadFile("../../../manifests/examples/ha.yaml"))(t)
	file := must(spec.Parse("ha.yaml", append(example, keys...), t.TempDir()))(t)
	for _, addon := range must(Plan(file.Spec))(t) {
		switch {
		case addon.provider.Name != "":
			objects = append(objects, must(addon.providerObjects([]byte("---\n{apiVersion: v1, kind: Namespace, metadata: {name: a}}")))(t)...)
		case addon.Manifest.URL == "":
			objects = append(objects, must(NewInstaller(nil, "").Objects(t.Context(), addon))(t)...)
		}
	}
	return objects
}

// upstreamCRDs loads them by kind from the directory that FURROW_LAB_CRDS names, or from that beside the checkout.
func upstreamCRDs(t *testing.T) map[string]apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	dir := cmp.Or(os.Getenv("FURROW_LAB_CRDS"), "../../../../shared/crds")
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("it needs upstream's CRDs, whose directory FURROW_LAB_CRDS names: %v", err)
	}
	crds := map[string]apiextensionsv1.CustomResourceDefinition{}
	for _, group := range []string{"butler.butlerlabs.dev", "metallb.io", "clusterctl.cluster.x-k8s.io"} {
		for _, path := range must(filepath.Glob(filepath.Join(dir, "*", group+"_*.yaml")))(t) {
			var crd apiextensionsv1.CustomResourceDefinition
			if err := yaml.Unmarshal(must(os.ReadFile(path))(t), &crd); err != nil {
				t.Fatalf("read %s: %v", path, err)
			}
			crds[crd.Spec.Names.Kind] = crd
		}
	}
	return crds
}

// admit holds an object against a CRD's scope and schema with the API server's own code, and refuses unknown fields.
func admit(crd apiextensionsv1.CustomResourceDefinition, object *unstructured.Unstructured) error {
	served := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Served && crd.Spec.Group+"/"+v.Name == object.GetAPIVersion()
	})
	if served < 0 {
		return fmt.Errorf("%s is not served", object.GetAPIVersion())
	}
	if (crd.Spec.Scope == apiextensionsv1.NamespaceScoped) != (object.GetNamespace() != "") {
		return fmt.Errorf("it has namespace %q, and its scope is %s", object.GetNamespace(), crd.Spec.Scope)
	}
	var properties apiextensions.JSONSchemaProps
	convertErr := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[served].Schema.OpenAPIV3Schema, &properties, nil)
	structure, structureErr := schema.NewStructural(&properties)
	validator, _, validatorErr := validation.NewSchemaValidator(&properties)
	if err := errors.Join(convertErr, structureErr, validatorErr); err != nil {
		return err
	}
	content := object.DeepCopy().Object
	if unknown := pruning.PruneWithOptions(content, structure, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}); len(unknown) > 0 {
		return fmt.Errorf("unknown fields: %s", strings.Join(unknown, ", "))
	}
	defaulting.Default(content, structure)
	return validation.ValidateCustomResource(nil, content, validator).ToAggregate()
}
