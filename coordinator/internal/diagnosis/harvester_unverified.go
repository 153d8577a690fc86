package diagnosis

import (
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// HarvesterUnverified is raised when the kubeconfig turns off the check of Harvester's certificate.
const HarvesterUnverified finding.Code = "HarvesterUnverified"

func harvesterUnverified() Rule {
	return Rule{Code: HarvesterUnverified, Check: func(in Input) []Suspicion {
		if !in.Local.InsecureHarvester {
			return nil
		}
		return []Suspicion{{Finding: finding.Finding{
			Severity: finding.Warning, Subject: in.Spec.ProviderConfig.Harvester.KubeconfigPath,
			Summary:  "Harvester's certificate is not checked, so anyone on the way to it can take the credentials",
			Evidence: []finding.Evidence{{Source: "kubeconfig", Fact: "it sets insecure-skip-tls-verify, or its server is plain HTTP"}},
			Remedy:   "Put Harvester's CA in the kubeconfig's certificate-authority-data, and remove insecure-skip-tls-verify.",
		}}}
	}}
}
