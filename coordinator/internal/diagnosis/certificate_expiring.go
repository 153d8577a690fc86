package diagnosis

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
)

// CertificateExpiring is raised for an agent's certificate that was not renewed in time.
const CertificateExpiring finding.Code = "CertificateExpiring"

// expiryNotice is well inside the last third of a certificate's year, in which it is renewed.
const expiryNotice = 30 * 24 * time.Hour

func certificateExpiring() Rule {
	// A node that comes back late gets its new certificates within seconds.
	return Rule{Code: CertificateExpiring, HoldOff: 10 * time.Second, Check: eachNode(func(in Input, node situation.Node) *Suspicion {
		agent := node.Agent
		if agentLost(node) && strings.Contains(agent.Error, "certificate has expired") {
			return &Suspicion{Finding: finding.Finding{
				Severity: finding.Blocker, Summary: "the agent's certificate is not valid now, so the agent is refused and cannot be sent a new one",
				Evidence: []finding.Evidence{finding.Seen("coordinator", agent.Since, "%s", agent.Error)},
				Remedy:   "Check the coordinator's clock. If it is right, replace the node.",
			}}
		}
		which, expiry := "the agent's certificate", agent.CertificateExpiry
		if reader := agent.TalosReaderExpiry; !reader.IsZero() && reader.Before(expiry) {
			which, expiry = "the agent's certificate for the Talos API", reader
		}
		if expiry.IsZero() || expiry.Sub(in.Now) > expiryNotice && agent.RenewalError == "" {
			return nil
		}
		reason := cmp.Or(agent.RenewalError, agent.Error, "the agent is connected, and has not taken a new one")
		return &Suspicion{Finding: finding.Finding{
			Severity: finding.Warning, WaitingHelps: true,
			Summary:  fmt.Sprintf("%s is valid until %s, and has not been renewed", which, expiry.UTC().Format(time.DateOnly)),
			Evidence: []finding.Evidence{agentSays(node, "%s", reason)},
			Remedy:   "Mend what the evidence names, such as a full EPHEMERAL volume. The coordinator tries again every ten minutes while the agent is connected.",
		}}
	})}
}
