package diagnosis

import (
	"fmt"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// WebhookNotReady is raised when an admission webhook fails what Furrow sends for an addon.
const WebhookNotReady finding.Code = "WebhookNotReady"

func webhookNotReady() Rule {
	// A webhook's pod is ready before its CA has been injected, and before its Service is routed.
	return Rule{
		Code: WebhookNotReady, HoldOff: time.Minute,
		CausedBy: []finding.Code{AddonUnhealthy, NodeDown, NodeIsolated, AddressChanged, MTUMismatch, TimeNotSynced},
		Check: func(in Input) []Suspicion {
			var found []Suspicion
			for _, failed := range in.failedCharts(
				addons.ReasonWebhookNoEndpoints, addons.ReasonWebhookX509, addons.ReasonWebhookTimeout, addons.ReasonWebhookRefused,
			) {
				how, remedy := webhookFailure(failed)
				summary := "an admission webhook " + how
				if in.works(failed.addon.Name) {
					summary = fmt.Sprintf("%s's pods are ready, but %s", failed.addon.Name, summary)
				}
				found = append(found, Suspicion{Finding: finding.Finding{
					Severity: finding.Blocker, Subject: failed.addon.Name, Summary: summary, Remedy: remedy,
					Evidence: []finding.Evidence{finding.Seen("kubernetes", failed.EndedAt, "%s", failed.Error)},
				}})
			}
			return found
		},
	}
}

func webhookFailure(failed failedChart) (how, remedy string) {
	switch {
	case failed.Reason == addons.ReasonWebhookNoEndpoints:
		return "has no endpoints", "Check that the Service named above exists and selects the webhook's pods: `kubectl get endpointslices -A`."
	case failed.Reason == addons.ReasonWebhookX509:
		return "has a certificate that the API server does not trust (x509)",
			"Its configuration's caBundle does not match. Restart the webhook's pod and what injects the CA, such as cainjector."
	case failed.Reason == addons.ReasonWebhookTimeout:
		return "does not answer (timeout); it is open whether the pod hangs or the control planes cannot reach it",
			"Read the webhook's log, and check that Cilium's tunnel, UDP port 8472, passes between the nodes."
	case strings.Contains(failed.Error, "denied the request"):
		return "denies the request", "Remove what its answer names, such as another address pool that overlaps Furrow's."
	}
	return "refuses the connection", "Check that its Service has endpoints, and read its pod's log; deleting the pod makes it listen afresh."
}
