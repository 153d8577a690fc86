package checks

import (
	"cmp"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// ClusterPaused is raised when a Cluster or ClusterClass is paused, as a broken clusterctl move leaves it.
const ClusterPaused finding.Code = "ClusterPaused"

const (
	annotationPaused        = "cluster.x-k8s.io/paused"
	annotationDeleteForMove = "clusterctl.cluster.x-k8s.io/delete-for-move"

	goForward = "Go forward: set spec.paused to false on the target only. Never unpause the source, which would make its Machines again."
)

func clusterPaused() Check {
	return Check{Code: ClusterPaused, Uses: []string{clusters, clusterClasses, machines, infraMachines, survey.MoveTarget}, Look: func(in Input) []Suspect {
		suspects := gather(in.Clusters, in.pausedCluster)
		if in.Target != nil {
			suspects = append(suspects, gather(in.Target.Clusters, in.pausedOnTargetAlone)...)
		}
		if len(suspects) > 0 {
			return suspects
		}
		return gather(in.ClusterClasses, func(class survey.Bare) *Suspect {
			if _, paused := class.Annotations[annotationPaused]; !paused {
				return nil
			}
			return &Suspect{
				Severity: finding.Warning, Subject: class.Key(), Summary: "the ClusterClass is paused, so `clusterctl move` refuses to run",
				Facts:  []Fact{fact("ClusterClass "+class.Key(), "it has the annotation %s", annotationPaused)},
				Remedy: "If no move is running, remove the annotation.",
			}
		})
	}}
}

// pausedCluster tells apart the stages at which a move can die. They give the same error when it is run
// again, and need opposite remedies.
func (in Input) pausedCluster(c survey.Cluster) *Suspect {
	if !c.Spec.Paused || c.Namespace == hostsNamespace {
		return nil
	}
	s := &Suspect{Subject: c.Key(), Scope: c.Key(), Facts: []Fact{fact("Cluster "+c.Key(), "spec.paused is true")}}
	here, marked := parts(&in.CAPI, c)
	switch {
	case len(marked) > 0:
		s.Facts = append(s.Facts, fact("Cluster "+c.Key(), "marked for deletion by a move: %s", few(marked)))
		s.Summary, s.Remedy = "a move died while deleting from this cluster, so the target has the whole copy", goForward
	case in.Target != nil && in.Knows(machines, infraMachines):
		in.compareWithTarget(s, c, here)
	case c.Status.Phase == "":
		s.Facts = append(s.Facts, fact("Cluster "+c.Key(), "it has no status, which a move does not copy"))
		s.Summary = "a move brought the Cluster here and has not unpaused it; whether the copy is whole shows only on the source"
		s.Remedy = "Unless the move is still running, run `furrow doctor` on the source with `--move-target` naming this cluster's kubeconfig."
	default:
		s.Severity = finding.Warning
		s.Summary = "the Cluster is paused, on purpose or by a broken move; this cluster alone does not tell which"
		s.Remedy = "If a move broke, do not unpause yet: run again with `--move-target KUBECONFIG` to learn which side to unpause."
	}
	return s
}

// parts names the Cluster and its machines, and those of them that a move has begun to delete.
func parts(capi *survey.CAPI, c survey.Cluster) (names, marked []string) {
	add := func(kind string, o survey.Object) {
		names = append(names, kind+" "+o.Name)
		if _, ok := o.Annotations[annotationDeleteForMove]; ok {
			marked = append(marked, kind+" "+o.Name)
		}
	}
	if cluster, ok := byKey(capi.Clusters, c.Key()); ok {
		add("Cluster", cluster.Object)
	}
	for _, machine := range capi.Machines {
		if machine.ClusterKey() == c.Key() {
			add("Machine", machine.Object)
		}
	}
	for _, infra := range capi.InfraMachines {
		if infra.Namespace == c.Namespace && infra.Labels["cluster.x-k8s.io/cluster-name"] == c.Name {
			add("KubevirtMachine", infra.Object)
		}
	}
	return names, marked
}

func (in Input) compareWithTarget(s *Suspect, c survey.Cluster, here []string) {
	there, _ := parts(in.Target, c)
	lacking := func(have, all []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(have, name) })
	}
	notHere, notThere := lacking(here, there), lacking(there, here)
	s.Facts = append(s.Facts, fact("both clusters", "only on the source: %s; only on the target: %s",
		cmp.Or(few(notThere), "nothing"), cmp.Or(few(notHere), "nothing")))
	switch copied, found := byKey(in.Target.Clusters, c.Key()); {
	case found && !copied.Spec.Paused:
		s.Severity, s.Summary = finding.Warning, "the target now manages this Cluster, and this paused copy is a leftover"
		s.Remedy = "Leave it paused. Deleting it while its providers run can delete the VMs."
	case len(notThere) > 0 && len(notHere) == 0:
		s.Summary = "a move died before it had copied everything, and the source is whole"
		s.Remedy = "Go back: set spec.paused to false on the source only, then run `clusterctl move` again."
	case len(notHere) > 0 && len(notThere) == 0:
		s.Summary, s.Remedy = "a move died while deleting from the source, so the target has the whole copy", goForward
	default:
		s.Summary = "both copies are paused, and their machines do not decide which is whole"
		s.Remedy = "Compare their Secrets, templates and bootstrap configs. Unpause the side that has them all, and never both."
	}
}

func (in Input) pausedOnTargetAlone(c survey.Cluster) *Suspect {
	if _, here := byKey(in.Clusters, c.Key()); here || !c.Spec.Paused || !in.Knows(clusters) {
		return nil
	}
	return &Suspect{
		Subject: c.Key(), Scope: c.Key(), Summary: "the move died at its last step, and running it again would report success",
		Facts: []Fact{fact("both clusters", "the Cluster is gone from the source, and paused on the target")}, Remedy: goForward,
	}
}
