package checks

import (
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// KubeVirtNotAvailable is raised when KubeVirt's operator does not finish rolling out.
const KubeVirtNotAvailable finding.Code = "KubeVirtNotAvailable"

func kubeVirtNotAvailable() Check {
	return Check{Code: KubeVirtNotAvailable, HoldOff: 15 * time.Minute, Uses: []string{kubeVirts, pods}, Look: func(in Input) []Suspect {
		available := in.Harvester.KubeVirt
		if available.Status != "False" {
			return nil
		}
		s := Suspect{
			Subject: "kubevirt", Since: available.Since, Summary: "KubeVirt is not available",
			Facts:  []Fact{fact("KubeVirt", "%s", available)},
			Remedy: "Read the log of Deployment virt-operator in harvester-system.",
		}
		for _, pod := range in.Pods {
			if pod.Labels["kubevirt.io"] == "virt-handler" && pod.Annotations["kubevirt.io/install-strategy-version"] == "" {
				s.Facts = append(s.Facts, fact("Pod "+pod.Key(), "it lacks KubeVirt's install annotations, so it never counts as up to date"))
				s.Remedy = "Delete each such virt-handler pod, so that its DaemonSet makes a new one."
			}
		}
		return []Suspect{s}
	}}
}
