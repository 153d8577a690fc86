package capimove

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// leftBehind finds what belongs with the move, and clusterctl would skip without a word.
func (in inspection) leftBehind() (findings []finding.Finding) {
	unlabelled := map[schema.GroupKind]bool{}
	for _, o := range in.source.objects {
		ref := o.ref()
		_, onTarget := in.target.byRef[ref]
		switch k := in.source.kinds[ref.groupKind()]; {
		case in.moves(o) || !inScope(ref, in.namespace) && !in.isProviderSecret(o):
		case !k.discovered():
			if !unlabelled[ref.groupKind()] && in.belongs(o) && ref.Kind != "TenantControlPlane" {
				unlabelled[ref.groupKind()] = true
				findings = append(findings, in.undiscovered(o, k))
			}
		case in.belongs(o):
			findings = append(findings, in.stranded(o))
		case !onTarget && (in.namesMovingCluster(o) || in.isProviderSecret(o)) && !in.isReferredTo(ref):
			findings = append(findings, warning(codeObjectLeftBehind, ref.String(), "it may be needed, and will not move",
				in.carry(o), seen("source", "no Cluster owns it, but its name, label or namespace ties it to one")))
		}
	}
	var unread []finding.Finding
	for name, err := range in.source.unread {
		unread = append(unread, warning(codeKindUnread, name.String(), "whether objects of this kind belong with the move is not known",
			"If they may, mend the kind's conversion webhook or grant the right.", seen("source", "%v", err)))
	}
	slices.SortFunc(unread, func(a, b finding.Finding) int { return strings.Compare(a.Subject, b.Subject) })
	return append(findings, unread...)
}

func (in inspection) belongs(o object) bool {
	return in.ownedByMoving(o) || o.ref().is("Cluster") || o.ref().is("ClusterClass") ||
		o.hasLabel(clusterctlv1.ClusterctlMoveLabel) || o.hasLabel(clusterctlv1.ClusterctlMoveHierarchyLabel) ||
		len(o.GetOwnerReferences()) > 0 && o.ref().isData() && in.isClusterSecret(o)
}

// isClusterSecret is true for the keys without which the target cannot reach or extend a Cluster.
func (in inspection) isClusterSecret(o object) bool {
	return o.GetKind() == "Secret" && in.namedAfterCluster(o, "kubeconfig", "ca", "etcd", "sa", "proxy")
}

func (in inspection) namedAfterCluster(o object, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool {
		name, found := strings.CutSuffix(o.GetName(), "-"+suffix)
		return found && in.movesCluster(o.GetNamespace(), name)
	})
}

func (in inspection) movesCluster(namespace, name string) bool {
	cluster, found := in.source.byRef[Ref{Group: capiGroup, Kind: "Cluster", Namespace: namespace, Name: name}]
	return found && in.moves(cluster)
}

func (in inspection) namesMovingCluster(o object) bool {
	return in.movesCluster(o.GetNamespace(), o.GetLabels()[clusterv1.ClusterNameLabel]) || in.namedAfterCluster(o, "talosconfig", "talos")
}

// isProviderSecret is true for a Secret that somebody put beside an infrastructure provider, as for its cloud.
func (in inspection) isProviderSecret(o object) bool {
	return o.GetKind() == "Secret" && o.text("type") == "Opaque" && len(o.GetOwnerReferences()) == 0 &&
		!o.hasLabel(clusterv1.ProviderNameLabel) && in.isProviderNamespace(o.GetNamespace())
}

func (in inspection) isProviderNamespace(namespace string) bool {
	for _, p := range in.sourceProviders {
		if p.role == clusterctlv1.InfrastructureProviderType && p.namespace == namespace {
			return true
		}
	}
	return false
}

func (in inspection) undiscovered(o object, k kind) finding.Finding {
	f := blocker(codeDiscoveryLabelMissing, k.definition.Name, "objects of this kind belong with the move, and clusterctl does not look at it",
		"Run "+labelKind(in.source.side, k)+".", seen("source", "the CRD lacks the label %s, so %s would stay", clusterctlv1.ClusterctlLabel, o.ref()))
	if !isCAPIGroup(o.ref().Group) {
		f.Severity, f.Remedy = finding.Warning, "If their owners make them again, nothing is needed. Otherwise run "+labelKind(in.source.side, k)+"."
	}
	return f
}

// stranded explains an object for which clusterctl finds no turn, since it waits for every owner.
func (in inspection) stranded(o object) finding.Finding {
	var evidence []finding.Evidence
	for _, owner := range o.GetOwnerReferences() {
		if !in.moving[owner.UID] {
			evidence = append(evidence, seen("source", "its owner %s %s does not move", owner.Kind, owner.Name))
		}
	}
	if len(evidence) == 0 {
		evidence = append(evidence, seen("source", "the Cluster or ClusterClass that it goes with does not move"))
	}
	return blocker(codeObjectLeftBehind, o.ref().String(), "it belongs with the move, and clusterctl would skip it and all that it owns",
		fmt.Sprintf("Remove that owner reference, or make the owner move: label its CRD %s and the owner %s.",
			clusterctlv1.ClusterctlLabel, clusterctlv1.ClusterctlMoveLabel), evidence...)
}

func labelKind(side *Side, k kind) string {
	return side.command("kubectl", "label crd %s %s=", k.definition.Name, clusterctlv1.ClusterctlLabel)
}

// carry says how to get an object of the source to the target.
func (in inspection) carry(o object) string {
	ref, side := o.ref(), in.source.side
	remedy := "Create it on the target, or have it moved: "
	if k := in.source.kinds[ref.groupKind()]; !k.discovered() {
		remedy += labelKind(side, k) + ", and "
	}
	remedy += side.command("kubectl", "label %s %s=", ref.kubectl(), clusterctlv1.ClusterctlMoveLabel)
	if !inScope(ref, in.namespace) && (ref.Kind != "Secret" || !in.isProviderNamespace(ref.Namespace)) {
		remedy += ", and leave out --namespace"
	}
	return remedy + "."
}
