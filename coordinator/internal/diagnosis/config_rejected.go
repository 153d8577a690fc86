package diagnosis

import (
	"fmt"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// ConfigRejected is raised when Talos refuses a node's config.
const ConfigRejected finding.Code = "ConfigRejected"

func configRejected() Rule {
	return Rule{Code: ConfigRejected, Check: eachNode(func(in Input, node situation.Node) *Suspicion {
		attempt := steps.Action{Verb: steps.Configure, Subject: node.Name}.In(in.Situation)
		_, message, refused := strings.Cut(attempt.Error, "Talos refused the config: ")
		if !refused || !attempt.Permanent || in.hasConfig(node) {
			return nil
		}
		return &Suspicion{Certain: true, Finding: finding.Finding{
			Severity: finding.Blocker, Summary: "Talos refused the config, which is not sent again: " + message,
			Evidence: []finding.Evidence{finding.Seen(situation.SourceTalos+" of "+node.Name, attempt.EndedAt,
				"the node runs Talos %s, and its config was made for Talos %s and Kubernetes %s",
				node.Talos.Version, in.Spec.Talos.Version, in.Spec.Kubernetes.Version)},
			Remedy: fmt.Sprintf("Fix what the message names, and run `furrow up` again. To change a version or the image, "+
				"run `furrow destroy %s` first.", in.Record.Name()),
		}}
	})}
}
