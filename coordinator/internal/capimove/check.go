package capimove

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// inspection is what the checks look at.
type inspection struct {
	*plan
	target survey
	// referred holds what the moving objects name, and where.
	referred map[Ref]finding.Evidence
	// id is the move that is under way, if one is.
	id string
	// The providers of each side, by clusterctl's name for them.
	sourceProviders, targetProviders map[string]provider
}

// check fails with every blocker at once, and keeps the warnings for the report. It returns the target as it saw it.
func (r *run) check(ctx context.Context, p *plan) (survey, error) {
	r.objects = refs(p.objects)
	target, err := r.target.survey(ctx)
	if err != nil {
		return survey{}, err
	}
	in := inspection{plan: p, target: target, referred: p.findReferred()}
	if r.begun() {
		in.id = r.journal.ID
	}
	if in.sourceProviders, err = readProviders(ctx, p.source); err != nil {
		return survey{}, err
	}
	if in.targetProviders, err = readProviders(ctx, target); err != nil {
		return survey{}, err
	}
	var blockers []finding.Finding
	r.warnings = nil
	for _, f := range slices.Concat(
		in.providers(), in.kinds(), in.states(), in.runningOnSource(), in.leftBehind(), in.references(), in.clashes(),
		blocking(p, warning), r.unpausedCopies(target),
	) {
		if f.Severity == finding.Blocker {
			blockers = append(blockers, f)
		} else {
			r.warnings = append(r.warnings, f)
		}
	}
	return target, blockedBy(blockers...)
}

// kinds requires the target to serve each kind at the source's version.
func (in inspection) kinds() (findings []finding.Finding) {
	done := map[schema.GroupKind]bool{}
	for _, o := range in.objects {
		name, version := o.ref().groupKind(), o.GroupVersionKind().Version
		if done[name] {
			continue
		}
		done[name] = true
		switch theirs, found := in.target.kinds[name]; {
		case !found || !theirs.serves(version):
			findings = append(findings, blocker(codeKindMissing, name.String(), "the target cannot hold objects of this kind",
				"Install its provider on the target, at the source's version or later.", seen("target", "it does not serve %s at %s", name.Kind, version)))
		case in.target.unread[name] != nil:
			findings = append(findings, blocker(codeKindUnread, name.String(), "the target's objects of this kind cannot be read",
				"Mend its conversion webhook, or grant the right.", seen("target", "%v", in.target.unread[name])))
		case !theirs.discovered():
			findings = append(findings, warning(codeDiscoveryLabelMissing, theirs.definition.Name, "a later move from the target would leave this kind behind",
				"Run "+labelKind(in.target.side, theirs)+".", seen("target", "the CRD lacks clusterctl's label")))
		}
	}
	return findings
}

// states refuses objects that are changing, since a copy has no status to go on from.
func (in inspection) states() (findings []finding.Finding) {
	for _, o := range in.objects {
		ref, why := o.ref(), o.unsettled()
		if o.GetDeletionTimestamp() != nil {
			why = "it is being deleted"
		}
		if why != "" {
			remedy := "Wait for it. If it is stuck, " + in.source.side.command("furrow", "doctor") + " looks for the cause."
			if in.id != "" {
				remedy = "It cannot settle while it is paused: run this with --abort, wait for it, and begin again."
			}
			findings = append(findings, passing(blocker(codeNotSettled, ref.String(), "it is still changing", remedy, seen("source", "%s", why))))
		}
		switch by := o.annotation(movedAnnotation); {
		case !ref.is("Cluster") || by != "" && by == in.id:
		case by != "":
			findings = append(findings, blocker(codeAnotherMove, ref.String(), "another move has paused it",
				"Give the --namespace that that move had, or one that leaves this Cluster out.", seen("source", "%s is %s", movedAnnotation, by)))
		case o.flag("spec", "paused") || o.hasAnnotation(pausedAnnotation):
			findings = append(findings, blocker(codeClusterPaused, ref.String(), "it is already paused, so another cluster may be managing it",
				"If a `clusterctl move` broke, "+in.source.side.command("furrow", "doctor --move-target %s", in.target.side.kubeconfig)+
					" tells which side to unpause. If it was paused by hand, unpause it.", seen("source", "it is paused, and not by Furrow")))
		}
	}
	return findings
}

// runningOnSource finds what the source itself hosts, which the target would make anew and empty.
func (in inspection) runningOnSource() (findings []finding.Finding) {
	for _, o := range in.source.objects {
		switch ref := o.ref(); {
		case ref.Kind == "KubevirtCluster" && in.moves(o) && o.text("spec", "infraClusterSecretRef", "name") == "":
			findings = append(findings, blocker(codeRunsOnSource, ref.String(), "its VMs are on the source itself, and the target would make new ones",
				"Set spec.infraClusterSecretRef, here and on its KubevirtMachines, to a Secret with a kubeconfig of the source.",
				seen("source", "it has no infraClusterSecretRef")))
		case ref.Kind == "TenantControlPlane" && (in.moves(o) || in.ownedByMoving(o)):
			findings = append(findings, blocker(codeRunsOnSource, ref.String(), "this control plane's pods and etcd data are on the source, and do not move",
				"Leave its namespace out with --namespace, or delete the tenant. Pivot before there are tenants.", seen("source", "it belongs to a Cluster that would move")))
		}
	}
	return findings
}

// clashes finds what clusterctl would overwrite. An equal object that stands for no machine is used as it is.
func (in inspection) clashes() (findings []finding.Finding) {
	for _, o := range in.objects {
		ref := o.ref()
		theirs, found := in.target.byRef[ref]
		if !found || in.id != "" && theirs.annotation(copiedAnnotation) == in.id {
			continue
		}
		shareable := ref.isData() || ref.Namespace == "" || ref.is("ClusterClass") || strings.HasSuffix(ref.Kind, "Template") || ref.Kind == "ClusterResourceSet"
		why, remedy := "it is another object of the same name", "Take the target's out of the way, or leave this namespace out with --namespace. "+
			"Deleting a Cluster or a Machine deletes real machines."
		switch path := contentDifference(o, theirs); {
		case theirs.hasAnnotation(copiedAnnotation):
			why, remedy = "it is a copy by "+theirs.annotation(copiedAnnotation), "Finish that move, or run it again with --abort."
		case theirs.hasAnnotation(movedAnnotation) || strings.HasPrefix(theirs.annotation(pausedAnnotation), idPrefix):
			why, remedy = "it is what an earlier move left there, paused", "Move to a cluster that has never had these objects."
		case shareable && path == "" && theirs.GetDeletionTimestamp() == nil:
			continue
		case shareable && path != "":
			why, remedy = path+" differs", "Make the two equal, or remove the target's."
		}
		findings = append(findings, blocker(codeNameClash, ref.String(), "the target already has it", remedy, seen("target", "%s", why)))
	}
	return findings
}
