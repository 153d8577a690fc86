package checks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// PodsNotReady is raised when pods of Harvester's own system have been unready for some time.
const PodsNotReady finding.Code = "PodsNotReady"

func podsNotReady() Check {
	const patience = 10 * time.Minute
	return beforeUpgrade(Check{Code: PodsNotReady, Uses: []string{pods}, Look: func(in Input) []Suspect {
		unready := slices.DeleteFunc(slices.Clone(in.Pods), func(p survey.Pod) bool {
			system := p.Namespace == harvesterNamespace || p.Namespace == "longhorn-system" || p.Namespace == "kube-system" ||
				strings.HasPrefix(p.Namespace, "cattle-")
			return !system || p.Ready || p.Phase == "Failed" || (!p.Crashing && in.At.Sub(p.Since) < patience)
		})
		if len(unready) == 0 {
			return nil
		}
		return []Suspect{{
			Severity: finding.Warning, Subject: "pods", Facts: podFacts(unready),
			Summary: fmt.Sprintf("system pods are not ready (%d in all), and an upgrade may wait for them", len(unready)),
			Remedy:  "Get them running before upgrading.",
		}}
	}})
}
