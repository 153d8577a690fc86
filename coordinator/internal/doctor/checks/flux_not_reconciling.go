package checks

import (
	"cmp"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// FluxNotReconciling is raised when Flux's controllers are down, or one of its objects is suspended or failing.
const FluxNotReconciling finding.Code = "FluxNotReconciling"

func fluxNotReconciling() Check {
	return Check{
		Code: FluxNotReconciling, HoldOff: 10 * time.Minute, Uses: append(survey.FluxResources(), deployments),
		Look: func(in Input) []Suspect {
			if down := gather(in.Deployments, in.stoppedFluxController); len(down) > 0 {
				return down
			}
			return gather(in.Flux, in.unreconciled)
		},
	}
}

func (in Input) stoppedFluxController(d survey.Deployment) *Suspect {
	if d.Labels["app.kubernetes.io/part-of"] != "flux" || d.Status.ReadyReplicas > 0 ||
		!slices.Contains([]string{"source-controller", "kustomize-controller", "helm-controller"}, d.Name) {
		return nil
	}
	return &Suspect{
		Subject: "Deployment " + d.Key(), Since: d.Status.Conditions.Get("Available").Since, Facts: in.workloadFacts(d),
		Summary: "a Flux controller is not running, so its objects keep their last status",
		Remedy:  "Get its pods running. After a pivot, check first that the CNI works and that a node takes ordinary pods.",
	}
}

func (in Input) unreconciled(o survey.FluxObject) *Suspect {
	name, ready := o.Kind+" "+o.Key(), o.Status.Conditions.Get("Ready")
	s := &Suspect{Subject: name, Since: cmp.Or(ready.Since, o.CreatedAt), Facts: []Fact{fact(name, "%s", ready)}}
	switch {
	case o.Spec.Suspend:
		s.Severity, s.Since, s.Facts = finding.Warning, time.Time{}, []Fact{fact(name, "spec.suspend is true")}
		s.Summary, s.Remedy = "it is suspended, so Flux applies no change to it", "Run `flux resume` on it when that is no longer wanted."
	case fluxReady(o) || o.Deleting() || in.waitsForFailing(o):
		return nil
	case o.Status.Conditions.Get("Stalled").Status == "True":
		s.Since, s.Summary = time.Time{}, "Flux has given up on it"
		s.Remedy = "Correct what the message names, then run `flux reconcile` on it, with --reset for a HelmRelease."
	case ready.Status == "False":
		s.Summary, s.Remedy = "Flux cannot reconcile it", "Correct what the message names: Flux keeps retrying."
		// Each retry resets the condition's time, so a failure is not waited out.
		if !mentions(ready.Reason, "dependency", "progress") {
			s.Since = time.Time{}
		}
	default:
		s.Summary, s.Remedy, s.WaitingHelps = "Flux has not finished reconciling it", "Read the log of its controller in flux-system.", true
	}
	return s
}

// fluxReady is true of an OCI HelmRepository too, which has no status.
func fluxReady(o survey.FluxObject) bool {
	return o.Status.Conditions.Get("Ready").Status == "True" || (o.Kind == "HelmRepository" && o.Spec.Type == "oci")
}

// waitsForFailing reports whether the object's source, or the start of a chain of its dependencies, is
// what to report instead.
func (in Input) waitsForFailing(o survey.FluxObject) bool {
	seen := map[string]bool{}
	for queue := in.failingBefore(o); len(queue) > 0; queue = queue[1:] {
		if id := queue[0].Kind + queue[0].Key(); !seen[id] {
			seen[id] = true
			before := in.failingBefore(queue[0])
			if len(before) == 0 {
				return true
			}
			queue = append(queue, before...)
		}
	}
	return false
}

func (in Input) failingBefore(o survey.FluxObject) []survey.FluxObject {
	var failing []survey.FluxObject
	for _, other := range in.Flux {
		source := other.Kind == o.Spec.SourceRef.Kind && other.Key() == o.Spec.SourceRef.From(o.Object)
		dependency := other.Kind == o.Kind &&
			slices.ContainsFunc(o.Spec.DependsOn, func(r survey.Reference) bool { return r.From(o.Object) == other.Key() })
		if (source || dependency) && !fluxReady(other) {
			failing = append(failing, other)
		}
	}
	return failing
}
