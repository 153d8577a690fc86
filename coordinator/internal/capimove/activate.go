package capimove

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// activate unpauses the copies. The Clusters come last, since that is what wakes their providers.
func (r *run) activate(ctx context.Context) error {
	target, err := r.target.survey(ctx)
	if err != nil {
		return err
	}
	copies := r.copies(target)
	if len(copies) > 0 {
		r.Progress("Unpausing the target")
	}
	return r.changeAll(ctx, r.target, clustersLast(copies), r.release)
}

// awaitTarget waits for proof that the target has taken over. A copy has no status, so any is its controllers' work.
func (r *run) awaitTarget(ctx context.Context) error {
	if r.journal.Phase == Done {
		return nil
	}
	if err := r.await(ctx, "the target's controllers to find the machines", func() ([]finding.Finding, error) { return r.notTakenOver(ctx) }); err != nil {
		return err
	}
	return r.journal.write(ctx, Done)
}

func (r *run) notTakenOver(ctx context.Context) (findings []finding.Finding, err error) {
	clusters, err := r.target.list(ctx, schema.GroupKind{Group: capiGroup, Kind: "Cluster"})
	if err != nil {
		return nil, err
	}
	machines, err := r.target.list(ctx, schema.GroupKind{Group: capiGroup, Kind: "Machine"})
	if err != nil {
		return nil, err
	}
	for _, ref := range r.journal.Clusters {
		var evidence []finding.Evidence
		if !slices.Contains(refs(clusters), ref) {
			evidence = append(evidence, seen("target", "the Cluster is gone"))
		}
		for _, o := range slices.Concat(clusters, machines) {
			if o.ref() != ref && (o.GetNamespace() != ref.Namespace || o.text("spec", "clusterName") != ref.Name) {
				continue
			}
			if why := waitsFor(o, ref); why != "" {
				evidence = append(evidence, seen("target", "%s: %s", o.ref(), why))
			}
		}
		if len(evidence) > 0 {
			findings = append(findings, passing(blocker(codeTargetNotReconciling, ref.String(), "the target has it, but has not yet taken it up",
				"Leave the source paused. "+r.To.command("furrow", "doctor")+" looks for the cause; then run this again.", evidence...)))
		}
	}
	return findings, nil
}

func waitsFor(o object, cluster Ref) string {
	switch {
	case o.ref() != cluster && o.held():
		return "" // paused by the user, and so it stays
	case o.flag("spec", "paused") || o.condition(clusterv1.PausedCondition):
		return "it is still seen as paused"
	}
	return o.unsettled()
}
