package checks

import (
	"cmp"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/doctor/survey"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// CertificateNotReady is raised when a control plane waits while cert-manager, or a Certificate near it, is not ready.
const CertificateNotReady finding.Code = "CertificateNotReady"

func certificateNotReady() Check {
	return Check{
		Code: CertificateNotReady, HoldOff: planeHoldOff, Uses: []string{stewardPlanes, kamajiPlanes, certificates, deployments},
		Look: func(in Input) []Suspect {
			var suspects []Suspect
			for _, plane := range in.waitingPlanes() {
				found := gather(in.Deployments, in.stoppedCertManager)
				if len(found) == 0 {
					found = gather(in.Certificates, func(c survey.Certificate) *Suspect { return unissued(c, plane) })
				}
				for _, s := range found {
					s.Scope, s.Facts = plane.Key(), append(s.Facts, planeFact(plane))
					suspects = append(suspects, s)
				}
			}
			return suspects
		},
	}
}

func (in Input) stoppedCertManager(d survey.Deployment) *Suspect {
	if !slices.Contains([]string{"cert-manager", "cert-manager-webhook", "cert-manager-cainjector"}, d.Name) || d.Status.ReadyReplicas > 0 {
		return nil
	}
	return &Suspect{
		Subject: d.Key(), Since: d.Status.Conditions.Get("Available").Since, Facts: in.workloadFacts(d),
		Summary: "cert-manager is not running, so no certificate is issued", Remedy: "Get the Deployment's pods running.",
	}
}

func unissued(c survey.Certificate, plane survey.ControlPlane) *Suspect {
	ready := c.Status.Conditions.Get("Ready")
	if ready.Status == "True" || !slices.Contains([]string{plane.Namespace, "steward-system", "kamaji-system"}, c.Namespace) {
		return nil
	}
	return &Suspect{
		Subject: c.Key(), Since: cmp.Or(ready.Since, c.CreatedAt), Facts: []Fact{fact("Certificate "+c.Key(), "%s", ready)},
		Summary: "a certificate that the control plane may depend on is not issued",
		Remedy:  "Describe the Certificate's CertificateRequest and its issuer, and repair the issuer.",
	}
}
