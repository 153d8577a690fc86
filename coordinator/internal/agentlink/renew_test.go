package agentlink

import (
	"crypto/x509"
	"errors"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/furrow-dev/furrow/coordinator/internal/agentpod"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

func TestRenewalIsLateRareAndReportsFailure(t *testing.T) {
	const day = 24 * time.Hour
	issued := time.Now()
	config := Config{Node: "cp-0", Authority: newAuthority(t), TalosReader: func() (agentpod.TalosCredentials, error) {
		return agentpod.TalosCredentials{}, errors.New("no Talos CA")
	}}
	var r renewer
	r.connected(&x509.Certificate{NotBefore: issued, NotAfter: issued.Add(90 * day)})
	r.reported(&agentv1.Credentials{Talos: &agentv1.Validity{NotBefore: timestamppb.New(issued), NotAfter: timestamppb.New(issued.Add(90 * day))}})

	if r.due(config, issued.Add(59*day)) != nil {
		t.Error("renewed with more than a third of the lifetime left")
	}
	late := issued.Add(61 * day)
	if len(r.due(config, late).GetAgent()) == 0 {
		t.Error("the reader's failure held back the agent's own renewal")
	}
	var agent snapshot.Agent
	if r.describe(&agent, late); !strings.Contains(agent.RenewalError, "no Talos CA") {
		t.Errorf("RenewalError = %q, want the cause", agent.RenewalError)
	}
	if r.due(config, late.Add(renewalGap/2)) != nil || r.due(config, late.Add(renewalGap)) == nil {
		t.Errorf("want the next try after %v, and no sooner", renewalGap)
	}
}
