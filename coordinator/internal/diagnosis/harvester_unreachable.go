package diagnosis

import (
	"fmt"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/harvester"
)

// HarvesterUnreachable is raised when Harvester's API does not answer.
const HarvesterUnreachable finding.Code = "HarvesterUnreachable"

func harvesterUnreachable() Rule {
	return Rule{Code: HarvesterUnreachable, HoldOff: 5 * time.Second, Check: func(in Input) []Suspicion {
		failure := in.harvesterFailure()
		if failure == nil || unauthorized(failure) {
			return nil
		}
		f := finding.Finding{
			Severity: finding.Blocker, Subject: failure.Server,
			Evidence: []finding.Evidence{finding.Seen(sourceHarvester, failure.Since, "%s", failure.Message)},
		}
		switch failure.Kind {
		case harvester.FailureInternalAddress:
			f.Summary = "the kubeconfig names an internal address, which works only on Harvester itself"
			f.Remedy = "Download the kubeconfig from Harvester's Support page, or set its server to Harvester's management VIP."
		case harvester.FailureUnknownCA:
			f.Summary = "Harvester's certificate comes from a CA that the kubeconfig does not hold"
			f.Remedy = "Download the kubeconfig again, or put the CA in its certificate-authority-data."
		case harvester.FailureCertificate:
			f.Summary = "Harvester's certificate is for another name, or has expired"
			f.Remedy = "Set the kubeconfig's server to a name in the certificate, or renew the certificate."
		case harvester.FailureNotHarvester:
			f.Summary = fmt.Sprintf("the server answers but has no %s, so it is not Harvester", failure.Resource)
			f.Remedy = "Point providerConfig.harvester.kubeconfigPath at Harvester's own kubeconfig."
		case harvester.FailureDNS:
			f.Summary, f.WaitingHelps = "the server's name does not resolve", true
			f.Remedy = "Check the name in the kubeconfig, and this machine's DNS or VPN."
		case harvester.FailureBlocked:
			f.Summary, f.WaitingHelps = "nothing answers on Harvester's port: it is blocked, or the host is down", true
			f.Remedy = "Open the port from this machine, or connect the VPN."
		case harvester.FailureRefused:
			f.Summary, f.WaitingHelps = "Harvester's host answers, but its port is closed", true
			f.Remedy = "Check the port in the kubeconfig, and that Harvester's API is running."
		default:
			f.Summary, f.WaitingHelps = "Harvester's API is failing", true
			f.Remedy = "Check Harvester's health. Furrow keeps trying, and takes no VM for gone meanwhile."
		}
		return []Suspicion{{Finding: f, Certain: !f.WaitingHelps}}
	}}
}
