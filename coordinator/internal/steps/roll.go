package steps

import (
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// mostRestarts allows a second try, since a power cut can undo the first.
const mostRestarts = 2

// roll is one node's turn in a change that goes over the nodes one at a time.
type roll struct {
	*situation.Situation
	node    situation.Node
	step    string
	restart record.Restart
}

func rollStep(kind Kind, wanted spec.Node, decide func(roll) Verdict) Step {
	return Step{Kind: kind, Node: wanted.Name, Decide: func(s *situation.Situation) Verdict {
		step := kind.Of(wanted.Name)
		return decide(roll{s, s.Node(wanted.Name), step, s.Record.Steps[step].Restart})
	}}
}

func (r roll) succeeded(verb Verb) bool {
	return succeeded(r.Situation, r.step, Action{verb, r.node.Name})
}

// rebooted reports whether the node's kubelet is back from the step's restart.
func (r roll) rebooted() bool {
	return r.restart.Count > 0 && r.node.Kube.BootID != "" && r.node.Kube.BootID != r.restart.FromBoot
}

// away waits for a node that the step has disturbed, and says what shows that it is not back.
func away(format string, args ...any) Verdict {
	verdict := wait("the node to come back (%s)", fmt.Sprintf(format, args...))
	verdict.Away = true
	return verdict
}

// gate is done when the cluster can spare the node. It is asked again before each disturbance.
func (r roll) gate() Verdict {
	if !r.Harvester.Synced {
		return wait("Harvester to answer")
	}
	if other, ailing := r.Ailing(r.Nodes, r.node.Name); ailing {
		return wait("%s to be healthy first (%s)", other.Name, r.Ailment(other))
	}
	return done()
}

// restarting empties the node and restarts it with verb. goal completes "waiting for the node to ...".
func (r roll) restarting(verb Verb, goal string) Verdict {
	witness, _ := r.node.Witness()
	switch {
	case r.restart.Count > 0 && !r.Healthy(r.node):
		return away("%s", r.Ailment(r.node))
	case !r.node.Answers(snapshot.TalosOurs) || witness.Stage != "running" || r.node.Kube.BootID == "":
		return wait("the node to be up (%s)", r.Ailment(r.node))
	case r.rebooted() && r.restart.Count >= mostRestarts:
		return Verdict{WaitingFor: fmt.Sprintf("the node to %s, which %d restarts did not bring about", goal, mostRestarts), Stopped: true}
	}
	if gate := r.gate(); !gate.Done {
		return gate
	}
	if !r.succeeded(Evacuate) {
		return wait("its pods to move").doing(Evacuate, r.node.Name)
	}
	verdict := wait("the node to %s", goal).doing(verb, r.node.Name)
	verdict.Restarts = r.node.Kube.BootID
	return verdict
}

// back is done when the node, which has the change, is in full service again.
func (r roll) back() Verdict {
	switch {
	case !r.Healthy(r.node):
		return away("%s", r.Ailment(r.node))
	case r.restart.Count > 0 && !r.rebooted():
		return away("its kubelet has not reported the new boot")
	case r.node.IsControlPlane() && !r.staticPodReady(apiServerPod):
		return away("its API server is not ready")
	case r.node.Kube.Cordoned || r.node.Kube.Held && !r.Record.NeedsUpgrade(r.node.Talos.Version, r.node.Talos.Schematic):
		return wait("the node to take work again").doing(Admit, r.node.Name)
	}
	return done()
}

func (r roll) staticPodReady(name string) bool {
	pod, _ := r.StaticPod(name, r.node.Name)
	return pod.Ready
}
