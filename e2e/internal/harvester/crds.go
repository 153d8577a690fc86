package harvester

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// customKind is a custom resource that the stand-in serves.
type customKind struct {
	apiVersion, kind, plural, short string
	clusterWide, hasStatus          bool
	// ofAddon is true for a kind that is not among Harvester's own CRDs, and so is always minimal.
	ofAddon bool
}

func customKinds() []customKind {
	return []customKind{
		{apiVersion: "kubevirt.io/v1", kind: "VirtualMachine", plural: "virtualmachines", short: "vm", hasStatus: true},
		{apiVersion: "kubevirt.io/v1", kind: "VirtualMachineInstance", plural: "virtualmachineinstances", short: "vmi"},
		{apiVersion: "harvesterhci.io/v1beta1", kind: "VirtualMachineImage", plural: "virtualmachineimages", short: "vmimage"},
		{apiVersion: "harvesterhci.io/v1beta1", kind: "Setting", plural: "settings", clusterWide: true},
		{apiVersion: "harvesterhci.io/v1beta1", kind: "Addon", plural: "addons", hasStatus: true},
		{apiVersion: "network.harvesterhci.io/v1alpha1", kind: "IPPool", plural: "ippools", short: "ippl", hasStatus: true, ofAddon: true},
		{apiVersion: "k8s.cni.cncf.io/v1", kind: "NetworkAttachmentDefinition", plural: "network-attachment-definitions", short: "net-attach-def"},
		{apiVersion: "cdi.kubevirt.io/v1beta1", kind: "DataVolume", plural: "datavolumes", short: "dv", hasStatus: true},
		{apiVersion: "longhorn.io/v1beta2", kind: "Node", plural: "nodes", short: "lhn", hasStatus: true},
		{apiVersion: "longhorn.io/v1beta2", kind: "Setting", plural: "settings", short: "lhs", hasStatus: true},
		{apiVersion: "longhorn.io/v1beta2", kind: "Volume", plural: "volumes", short: "lhv", hasStatus: true},
	}
}

// installCRDs returns once every custom kind can be listed.
func installCRDs(ctx context.Context, api *client, dir string) error {
	var group errgroup.Group
	for _, kind := range customKinds() {
		group.Go(func() error {
			crd := kind.minimalCRD()
			if dir != "" && !kind.ofAddon {
				data, err := os.ReadFile(filepath.Join(dir, "harvester", crd.Spec.Group+"_"+kind.plural+".yaml"))
				crd = &apiextensionsv1.CustomResourceDefinition{}
				if err := errors.Join(err, yaml.Unmarshal(data, crd)); err != nil {
					return fmt.Errorf("read the CRD of %s: %w", kind.kind, err)
				}
			}
			if err := api.crds.create(ctx, crd); err != nil {
				return err
			}
			return await(ctx, kind.plural, func() error {
				_, err := api.do(ctx, api.rest.Get().AbsPath(apiPath(kind.apiVersion, "", kind.plural)))
				return err
			})
		})
	}
	return group.Wait()
}

// minimalCRD has upstream's names, scope and subresources, and accepts any field.
func (k customKind) minimalCRD() *apiextensionsv1.CustomResourceDefinition {
	group, version, _ := strings.Cut(k.apiVersion, "/")
	schema := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	if k.kind == "VirtualMachineImage" {
		withDefault := func(kind, value string) apiextensionsv1.JSONSchemaProps {
			return apiextensionsv1.JSONSchemaProps{Type: kind, Default: &apiextensionsv1.JSON{Raw: []byte(value)}}
		}
		schema.Properties = map[string]apiextensionsv1.JSONSchemaProps{"spec": {
			Type: "object", XPreserveUnknownFields: new(true), Required: []string{"displayName", "sourceType"},
			Properties: map[string]apiextensionsv1.JSONSchemaProps{
				"retry": withDefault("integer", "3"), "backend": withDefault("string", `"backingimage"`),
			},
		}}
	}
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: named("", k.plural+"."+group)}
	crd.Spec = apiextensionsv1.CustomResourceDefinitionSpec{
		Group: group,
		Scope: apiextensionsv1.NamespaceScoped,
		Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: k.kind, Plural: k.plural, ShortNames: strings.Fields(k.short)},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: version, Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: schema},
		}},
	}
	if k.clusterWide {
		crd.Spec.Scope = apiextensionsv1.ClusterScoped
	}
	if k.hasStatus {
		crd.Spec.Versions[0].Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	}
	return crd
}
