package situation

import (
	"slices"
	"strconv"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// Ailment says what keeps a node from being in full service, or is empty. Unknown is not healthy.
func (s *Situation) Ailment(n Node) string {
	witness, heard := s.GateWitness(n)
	etcd := witness.Services["etcd"]
	switch {
	case !n.Answers(snapshot.TalosOurs):
		return "its Talos API does not answer"
	case !heard:
		return "its agent does not report"
	case witness.Stage != "running":
		return "its stage is " + witness.Stage
	case n.IsControlPlane() && (!etcd.Healthy || etcd.State != "Running"):
		return "its etcd member is not healthy"
	case !s.Kubernetes.Answering || !n.Kube.Ready:
		return "its Node is not Ready"
	}
	return ""
}

// Healthy reports whether every signal shows the node in full service.
func (s *Situation) Healthy(n Node) bool { return s.Ailment(n) == "" }

// Ailing returns the first of the nodes, other than the named one, that is not healthy.
func (s *Situation) Ailing(nodes []Node, except string) (Node, bool) {
	i := slices.IndexFunc(nodes, func(n Node) bool { return n.Name != except && !s.Healthy(n) })
	if i < 0 {
		return Node{}, false
	}
	return nodes[i], true
}

// ProofOfDeath is what shows the node to be dead, or empty. Silence is no proof: Harvester, which sees
// the VM from outside the network, or the machine itself must say so.
func (s *Situation) ProofOfDeath(n Node) string {
	switch {
	case !s.Harvester.Synced || !s.Kubernetes.Answering || n.Kube.Ready || n.Configured() || s.heardByPeer(n.Name):
		return ""
	case !n.HasVM:
		return "its VM is deleted"
	case !n.VM.Ours:
		return ""
	case !n.VM.Running:
		return "Harvester does not run its VM"
	case n.Answers(snapshot.TalosMaintenance):
		return "it has lost its config"
	}
	return ""
}

func (s *Situation) heardByPeer(name string) bool {
	return slices.ContainsFunc(s.Nodes, func(other Node) bool {
		return other.Agent.Connected && slices.ContainsFunc(other.Agent.Report.Peers, func(p snapshot.Peer) bool { return p.Name == name && p.Alive })
	})
}

// StaticPod returns a node's static pod in kube-system, as its kubelet has told the API.
func (s *Situation) StaticPod(name, node string) (snapshot.Pod, bool) {
	i := slices.IndexFunc(s.Kubernetes.Pods, func(p snapshot.Pod) bool {
		return p.Node == node && p.StaticImage != "" && p.Namespace == "kube-system" && p.Name == name+"-"+node
	})
	if i < 0 {
		return snapshot.Pod{}, false
	}
	return s.Kubernetes.Pods[i], true
}

// Disks counts the claims of a node's recorded incarnation: those that stay, and those being deleted.
func (s *Situation) Disks(name string) (staying, deleting int) {
	for claimName, claim := range s.Harvester.Claims {
		// After the node's name come a prefix of the cluster's UID, the incarnation and the disk.
		rest, named := strings.CutPrefix(claimName, name+"-")
		parts := strings.SplitN(rest, "-", 3)
		switch {
		case !claim.Ours || !named || len(parts) < 3 || !strings.HasPrefix(strings.ReplaceAll(s.Record.UID, "-", ""), parts[0]):
		case parts[1] != strconv.Itoa(s.Record.Nodes[name].Incarnation):
		case claim.Deleting:
			deleting++
		default:
			staying++
		}
	}
	return staying, deleting
}
