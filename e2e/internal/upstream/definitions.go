package upstream

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// definition names a CRD. Upstream's own is served if the lab was given it, and otherwise one that takes any fields.
type definition struct{ group, version, kind, scope string }

func kinds(group, version, scope string, names ...string) []definition {
	var all []definition
	for _, kind := range names {
		all = append(all, definition{group, version, kind, scope})
	}
	return all
}

const namespaced, clusterWide = "Namespaced", "Cluster"

// chartDefinitions returns the CRDs that are added to a chart, and its directory for them.
func chartDefinitions(chart string) (string, []definition) {
	const steward, butler = "steward.butlerlabs.dev", "butler.butlerlabs.dev"
	switch chart {
	case "steward":
		return "crds", append(kinds(steward, "v1alpha1", clusterWide, "DataStore"), kinds(steward, "v1alpha1", namespaced, "TenantControlPlane")...)
	case "butler-crds":
		return "definitions", slices.Concat(
			kinds(butler, "v1alpha1", clusterWide, "AddonDefinition", "ButlerConfig", "Team", "User"),
			kinds(butler, "v1alpha1", namespaced, "MachineRequest", "NetworkPool", "ProviderConfig", "TenantAddon", "TenantCluster"))
	case "flux-operator":
		return "definitions", kinds("fluxcd.controlplane.io", "v1", namespaced, "FluxInstance")
	}
	return "", nil
}

// fluxDefinitions are in the operator's image, and it installs them.
func fluxDefinitions() []definition {
	return slices.Concat(
		kinds("source.toolkit.fluxcd.io", "v1", namespaced, "GitRepository", "OCIRepository", "HelmRepository"),
		kinds("kustomize.toolkit.fluxcd.io", "v1", namespaced, "Kustomization"),
		kinds("helm.toolkit.fluxcd.io", "v2", namespaced, "HelmRelease"))
}

func (d definition) plural() string {
	switch name := strings.ToLower(d.kind); {
	case strings.HasSuffix(name, "s"):
		return name + "es"
	case strings.HasSuffix(name, "ry"):
		return strings.TrimSuffix(name, "y") + "ies"
	default:
		return name + "s"
	}
}

func (d definition) file() string { return d.group + "_" + d.plural() + ".yaml" }

func (d definition) read(crdDir string) ([]byte, error) {
	if file, ok := findCRD(crdDir, d.file()); ok {
		return os.ReadFile(file)
	}
	return fmt.Appendf(nil, `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %[1]s.%[2]s
spec:
  group: %[2]s
  names: {kind: %[3]s, plural: %[1]s}
  scope: %[4]s
  versions:
    - name: %[5]s
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
`, d.plural(), d.group, d.kind, d.scope, d.version), nil
}

// findCRD looks in a directory and in those directly below it.
func findCRD(dir, name string) (string, bool) {
	direct, _ := filepath.Glob(filepath.Join(dir, name)) // a malformed pattern finds nothing
	below, _ := filepath.Glob(filepath.Join(dir, "*", name))
	if found := slices.Concat(direct, below); dir != "" && len(found) > 0 {
		return found[0], true
	}
	return "", false
}
