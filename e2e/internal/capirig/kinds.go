package capirig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

const kindTable = `
Namespace                 namespaces                -                               v1
Secret                    secrets                   -                               v1
ConfigMap                 configmaps                -                               v1
Deployment                deployments               apps                            v1
CustomResourceDefinition  customresourcedefinitions apiextensions.k8s.io            v1
Provider                  providers                 clusterctl.cluster.x-k8s.io     v1alpha3
InfrastructureProvider    infrastructureproviders   operator.cluster.x-k8s.io       v1alpha2
Cluster                   clusters                  cluster.x-k8s.io                v1beta2
ClusterClass              clusterclasses            cluster.x-k8s.io                v1beta2
MachineSet                machinesets               cluster.x-k8s.io                v1beta2
Machine                   machines                  cluster.x-k8s.io                v1beta2
TalosControlPlaneTemplate taloscontrolplanetemplates controlplane.cluster.x-k8s.io  v1alpha3
KubevirtCluster           kubevirtclusters          infrastructure.cluster.x-k8s.io v1alpha1
KubevirtMachine           kubevirtmachines          infrastructure.cluster.x-k8s.io v1alpha1
OpenStackCluster          openstackclusters         infrastructure.cluster.x-k8s.io v1beta1
OpenStackClusterTemplate  openstackclustertemplates infrastructure.cluster.x-k8s.io v1beta1
OpenStackMachine          openstackmachines         infrastructure.cluster.x-k8s.io v1beta1`

type kind struct {
	name     string
	resource schema.GroupVersionResource
}

func kinds() (all []kind) {
	for line := range strings.Lines(strings.TrimSpace(kindTable)) {
		f := strings.Fields(line)
		all = append(all, kind{f[0], schema.GroupVersionResource{Resource: f[1], Group: strings.Trim(f[2], "-"), Version: f[3]}})
	}
	return all
}

func kindNamed(name string) kind {
	for _, k := range kinds() {
		if k.name == name {
			return k
		}
	}
	return kind{}
}

func (k kind) custom() bool { return strings.HasSuffix(k.resource.Group, "cluster.x-k8s.io") }

// definition is upstream's CRD where the directory has it, and else one that keeps any field. It is labelled
// as clusterctl labels it.
func (k kind) definition(dir string) (*Object, error) {
	data, err := os.ReadFile(filepath.Join(dir, "cluster-api", k.resource.Group+"_"+k.resource.Resource+".yaml"))
	if errors.Is(err, fs.ErrNotExist) {
		data, err = fmt.Appendf(nil, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.%[3]s}
spec:
  group: %[3]s
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
    - {name: %[4]s, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, k.name, k.resource.Resource, k.resource.Group, k.resource.Version), nil
	}
	if err != nil {
		return nil, err
	}
	crd := new(Object)
	if err := yaml.Unmarshal(data, &crd.Object); err != nil {
		return nil, err
	}
	if k.name != "InfrastructureProvider" {
		crd.SetLabels(map[string]string{"clusterctl.cluster.x-k8s.io": ""})
	}
	return crd, nil
}
