package capimove

import (
	"context"

	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// fence pauses the source, and returns a plan in which everything is paused. A controller that had not yet
// seen the pause may have made more objects, so it reads again until there is nothing left to pause.
func (r *run) fence(ctx context.Context) (p *plan, err error) {
	r.Progress("Pausing the source")
	err = r.await(ctx, "the source's providers to let go", func() (waiting []finding.Finding, err error) {
		for range 3 {
			if p, err = makePlan(ctx, r.source, r.Namespace); err != nil {
				return nil, err
			}
			loose := where(p.fenced(), func(o object) bool { return !o.held() })
			// A provider lifts its block when it sees the Cluster paused, which its own object's annotation could hide.
			running := where(p.clusters(), func(o object) bool { return !o.flag("spec", "paused") })
			switch waiting = blocking(p, blocker); {
			case len(running) > 0:
				err = r.changeAll(ctx, r.source, running, r.pauseCluster)
			case len(waiting) > 0 || len(loose) == 0:
				return waiting, nil
			default:
				err = r.changeAll(ctx, r.source, loose, r.pauseObject)
			}
			if err != nil {
				return nil, err
			}
			waiting = unpausedOnSource(loose)
		}
		return waiting, nil
	})
	return p, err
}

func (r *run) changeAll(ctx context.Context, on catalogue, objects []object, decide func(object) (metadata, spec fields)) error {
	for _, o := range objects {
		if err := on.change(ctx, o, decide); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) pauseCluster(object) (metadata, spec fields) {
	return fields{"annotations": fields{movedAnnotation: r.journal.ID}}, fields{"paused": true}
}

func (r *run) pauseObject(o object) (metadata, spec fields) {
	if o.hasAnnotation(pausedAnnotation) {
		return nil, nil
	}
	return fields{"annotations": fields{pausedAnnotation: r.journal.ID}}, nil
}

// release undoes this move's marks and pause, and leaves any other pause.
func (r *run) release(o object) (metadata, spec fields) {
	annotations := fields{}
	for _, key := range []string{pausedAnnotation, movedAnnotation, copiedAnnotation} {
		if o.annotation(key) == r.journal.ID {
			annotations[key] = nil
		}
	}
	if len(annotations) == 0 {
		return nil, nil
	}
	if o.ref().is("Cluster") && (o.annotation(movedAnnotation) == r.journal.ID || o.annotation(copiedAnnotation) == r.journal.ID) {
		spec = fields{"paused": nil}
	}
	return fields{"annotations": annotations}, spec
}

func blocking(p *plan, as func(finding.Code, string, string, string, ...finding.Evidence) finding.Finding) (findings []finding.Finding) {
	for _, o := range p.objects {
		if o.hasAnnotation(clusterctlv1.BlockMoveAnnotation) {
			findings = append(findings, passing(as(codeMoveBlocked, o.ref().String(), "its provider holds the move until it has wound down",
				"The provider should let go once the Cluster is paused. If it does not, read its log on the source.",
				seen("source", "it has the annotation %s", clusterctlv1.BlockMoveAnnotation))))
		}
	}
	return findings
}

func unpausedOnSource(objects []object) (findings []finding.Finding) {
	for _, o := range objects {
		findings = append(findings, blocker(codeSourceUnpaused, o.ref().String(), "something has undone its pause on the source",
			"Stop what does so, such as Flux or Argo CD on the source. Then run this again, which pauses it.", seen("source", "it is not paused")))
	}
	return findings
}

// confirmFence pauses again whatever was unpaused since the commit. Objects of Clusters that were made
// since are no part of the move.
func (r *run) confirmFence(ctx context.Context) error {
	p, err := makePlan(ctx, r.source, r.Namespace)
	if err != nil {
		return err
	}
	moved := p.family(r.journal.Clusters)
	r.objects = refs(p.objects)
	loose := where(p.fenced(), func(o object) bool { return moved[o.GetUID()] && !o.held() })
	for _, o := range loose {
		r.warnings = append(r.warnings, warning(codeSourceUnpaused, o.ref().String(), "it was unpaused on the source after the commit, and is paused again",
			"Stop what unpaused it, and look for machines that the source made meanwhile.", seen("source", "it was not paused")))
	}
	return r.changeAll(ctx, r.source, loose, func(o object) (metadata, spec fields) {
		annotations := fields{pausedAnnotation: r.journal.ID}
		if o.ref().is("Cluster") {
			annotations[movedAnnotation], spec = r.journal.ID, fields{"paused": true}
		}
		return fields{"annotations": annotations}, spec
	})
}
