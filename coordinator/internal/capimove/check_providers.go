package capimove

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

const (
	operatorGroup = "operator.cluster.x-k8s.io"
	// orcGroup is the API of the OpenStack Resource Controller, which no provider installs.
	orcGroup = "openstack.k-orc.cloud"
)

// provider is what clusterctl's inventory, the Cluster API Operator and the Deployments say of one provider.
type provider struct {
	role               clusterctlv1.ProviderType
	namespace, version string
	recorded, operated bool
	deployed, running  bool
}

// recordedProviders prefers the operator's version, since it does not keep the inventory up to date.
func recordedProviders(s survey) map[string]provider {
	providers := map[string]provider{}
	for _, o := range s.objects {
		switch ref := o.ref(); {
		case ref.Group == clusterctlv1.GroupVersion.Group && ref.Kind == "Provider":
			role := clusterctlv1.ProviderType(o.text("type"))
			name := clusterctlv1.ManifestLabel(o.text("providerName"), role)
			p := providers[name]
			p.role, p.namespace, p.recorded, p.version = role, ref.Namespace, true, cmp.Or(p.version, o.text("version"))
			providers[name] = p
		case ref.Group == operatorGroup && o.text("status", "installedVersion") != "":
			role := clusterctlv1.ProviderType(ref.Kind)
			name := clusterctlv1.ManifestLabel(ref.Name, role)
			p := providers[name]
			p.role, p.namespace, p.operated, p.version = role, ref.Namespace, true, o.text("status", "installedVersion")
			providers[name] = p
		}
	}
	return providers
}

func readProviders(ctx context.Context, s survey) (map[string]provider, error) {
	deployments, err := s.side.typed.AppsV1().Deployments("").List(ctx, metav1.ListOptions{LabelSelector: clusterv1.ProviderNameLabel})
	if err != nil {
		return nil, fmt.Errorf("list the providers' Deployments on %s: %w", s.side.Server, err)
	}
	providers := recordedProviders(s)
	for _, d := range deployments.Items {
		name := d.Labels[clusterv1.ProviderNameLabel]
		p := providers[name]
		p.running = d.Status.AvailableReplicas > 0 && (p.running || !p.deployed)
		p.deployed, p.namespace = true, cmp.Or(p.namespace, d.Namespace)
		providers[name] = p
	}
	return providers, nil
}

// providers requires each of the source's to run on the target, at no lower a version.
func (in inspection) providers() (findings []finding.Finding) {
	for _, name := range slices.Sorted(maps.Keys(in.sourceProviders)) {
		findings = append(findings, in.provider(name)...)
	}
	if _, openStack := in.sourceProviders["infrastructure-openstack"]; openStack && in.source.hasGroup(orcGroup) && !in.target.hasGroup(orcGroup) {
		findings = append(findings, blocker(codeProviderDependencyMissing, "infrastructure-openstack", "the provider needs an API that the target lacks",
			"Install ORC, the OpenStack Resource Controller, on the target.", seen("both clusters", "only the source serves %s", orcGroup)))
	}
	return findings
}

func (in inspection) provider(name string) (findings []finding.Finding) {
	ours, target := in.sourceProviders[name], in.target.side
	wanted := cmp.Or(ours.version, "the source's version")
	theirs, found := in.targetProviders[name]
	if !found {
		return []finding.Finding{blocker(codeProviderMissing, name, "the target lacks this provider",
			"Install it there, at "+wanted+" or later, with `clusterctl init` or the Cluster API Operator.",
			seen("target", "no inventory record, installed operator object or Deployment names it"))}
	}
	if !theirs.running {
		findings = append(findings, passing(blocker(codeProviderNotReady, name, "the provider does not run on the target",
			"It needs a CNI and cert-manager. "+target.command("furrow", "doctor")+" looks for the cause.",
			seen("target", "no Deployment labelled %s=%s is available", clusterv1.ProviderNameLabel, name))))
	}
	need, errOurs := version.ParseSemantic(ours.version)
	have, errTheirs := version.ParseSemantic(theirs.version)
	if errOurs == nil && errTheirs == nil && have.LessThan(need) {
		findings = append(findings, blocker(codeProviderTooOld, name, "the target's provider is older than the source's",
			"Upgrade it on the target to "+wanted+" or later.", seen("both clusters", "the source has %s, and the target %s", ours.version, theirs.version)))
	}
	switch {
	case theirs.operated && !theirs.recorded:
		findings = append(findings, warning(codeProviderInventoryMissing, name, "the target has no inventory record, which clusterctl needs and this move does not",
			"For clusterctl's sake, run "+target.command("furrow", "doctor --fix %s", codeProviderInventoryMissing)+".",
			seen("target", "the Cluster API Operator installed %s, and writes no record", theirs.version)))
	case errOurs != nil || errTheirs != nil:
		findings = append(findings, warning(codeProviderInventoryMissing, name, "the provider's versions could not be compared",
			"Make sure that the target's is no older than the source's.",
			seen("both clusters", "the source records %q, and the target %q", ours.version, theirs.version)))
	}
	return findings
}
