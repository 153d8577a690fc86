package diagnosis

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// ImagePullFailed is raised, once for each registry, when nodes cannot pull container images.
const ImagePullFailed finding.Code = "ImagePullFailed"

// kubeletPullPatience is how long kubelet's image may take, where Talos shows no error.
const kubeletPullPatience = 4 * time.Minute

// pulledImage finds the image in Talos's and containerd's errors.
var pulledImage = regexp.MustCompile(`failed to pull (?:and unpack )?image "([^"]+)"`)

// failedPull is one node's failure to pull one image.
type failedPull struct {
	node, image string
	evidence    finding.Evidence
	// spare is true when another pod does the work meanwhile.
	spare bool
}

func (p failedPull) registry() string {
	host, _, qualified := strings.Cut(p.image, "/")
	if qualified && (strings.ContainsAny(host, ".:") || host == "localhost") {
		return host
	}
	return "docker.io"
}

func imagePullFailed() Rule {
	// The hold-off is for failures that a retry can mend. A refusal is reported at once.
	return Rule{
		Code: ImagePullFailed, HoldOff: time.Minute,
		CausedBy: []finding.Code{DNSUnreachable, TimeNotSynced, MTUMismatch, NodeDown, NodeIsolated, situation.CoordinatorUnreachable},
		Check: func(in Input) []Suspicion {
			var found []Suspicion
			for pulls := slices.Concat(servicePulls(in), podPulls(in)); len(pulls) > 0; {
				here := func(p failedPull) bool { return p.registry() == pulls[0].registry() }
				found = append(found, pullSuspicion(slices.DeleteFunc(slices.Clone(pulls), func(p failedPull) bool { return !here(p) })))
				pulls = slices.DeleteFunc(slices.Clone(pulls), here)
			}
			return found
		},
	}
}

// pullSuspicion sums up the failures of one registry.
func pullSuspicion(pulls []failedPull) Suspicion {
	first := pulls[0]
	cause := causeOfPull(first.evidence.Fact)
	// Furrow's own registry moves at the pivot, so its refusals can pass too.
	s := Suspicion{Scope: first.node, Certain: cause.lasting && first.registry() != images.Host, Finding: finding.Finding{
		Severity: finding.Warning, Subject: first.registry(), WaitingHelps: !cause.lasting, Remedy: cause.remedy,
		Summary: fmt.Sprintf("%s cannot pull %s: %s %s", first.node, first.image, first.registry(), cause.what),
	}}
	for _, pull := range pulls {
		s.Evidence = firstFew(append(s.Evidence, pull.evidence))
		if pull.node != first.node {
			s.Scope = ""
		}
		if !pull.spare {
			s.Severity = finding.Blocker
		}
	}
	if strings.Contains(first.evidence.Fact, "Failed to run pre stage") {
		s.Remedy += " Talos has stopped trying, so then reboot the node."
	} else if strings.HasPrefix(first.evidence.Fact, "pod ") {
		s.Remedy += " Deleting a waiting pod skips its back-off."
	}
	return s
}

// servicePulls lists the images that Talos fails to pull for its own services.
func servicePulls(in Input) []failedPull {
	var pulls []failedPull
	for _, node := range in.Nodes {
		if !node.Answers(snapshot.TalosOurs) {
			continue
		}
		for _, name := range []string{"kubelet", "etcd"} {
			service := node.Talos.Services[name]
			pull := failedPull{node: node.Name}
			if match := pulledImage.FindStringSubmatch(service.LastEvent); match != nil {
				pull.image = match[1]
			} else if name == "kubelet" && service.State == "Preparing" && in.Age(node.Talos.Since) > kubeletPullPatience {
				pull.image = "ghcr.io/siderolabs/kubelet:v" + in.Spec.Kubernetes.Version
			} else {
				continue
			}
			pull.evidence = finding.Seen("talos of "+node.Name, node.Talos.ObservedAt, "service %s is %s: %s", name, service.State, service.LastEvent)
			pulls = append(pulls, pull)
		}
	}
	return pulls
}

// podPulls lists the failures of the addons' pods, and of those that Talos and Furrow put in kube-system.
func podPulls(in Input) []failedPull {
	var pulls []failedPull
	for _, p := range in.Kubernetes.Pods {
		if !in.Kubernetes.Answering || !failsToPull(p) || in.ownerOf(p.Namespace, p.Workload) == "" && !isSystemPod(p) {
			continue
		}
		// CoordinatorUnreachable speaks for nodes that have never reached the workstation.
		if strings.HasPrefix(p.Image, images.Host+"/") && !in.Record.Images.Pulled {
			continue
		}
		// Before Kubernetes 1.32 a pod in back-off does not repeat the error.
		if event, ok := in.lastWarning(func(e snapshot.KubeEvent) bool {
			return isAbout(e, p) && strings.HasPrefix(e.Message, "Failed to pull image")
		}); ok && !pulledImage.MatchString(p.Message) {
			p.Message = event.Message
		}
		pulls = append(pulls, failedPull{node: p.Node, image: p.Image, evidence: in.fromKubernetes("%s", in.describePod(p)), spare: in.spare(p)})
	}
	return pulls
}

func isSystemPod(p snapshot.Pod) bool {
	static := p.Workload == "" && strings.HasSuffix(p.Name, "-"+p.Node)
	return p.Namespace == metav1.NamespaceSystem && static ||
		slices.Contains([]string{"kube-system/coredns", "kube-system/" + images.Agent}, p.Workload)
}
