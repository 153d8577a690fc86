package verify

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
)

func (r *run) checkVIP(ctx context.Context) (string, error) {
	vip := r.spec.Network.VIP
	if !vip.IsValid() {
		return "", skip("the cluster file sets no network.vip")
	}
	return r.soon(ctx, func(ctx context.Context) (string, error) {
		holder, err := r.vipHolder(ctx)
		return fmt.Sprintf("%s is on %s alone, and serves this cluster's certificate", vip, holder.Name), err
	})
}

// vipHolder returns the one node that has the VIP, if the VIP leads to this cluster's API.
func (r *run) vipHolder(ctx context.Context) (situation.Node, error) {
	vip := r.spec.Network.VIP
	probeErr := r.probe(ctx, vip)
	s := r.now()
	holders, others := s.VIPHolders(), strangers(s, vip)

	var evidence []finding.Evidence
	if probeErr != nil {
		evidence = seen(byWorkstation, "%v", probeErr)
	}
	for _, holder := range holders {
		evidence = append(evidence, seen(byNodes, "%s has %s on a link", holder.Name, vip)...)
	}
	f := &failure{evidence: append(evidence, others...)}
	switch {
	case len(others) > 0 || errors.As(probeErr, new(*tls.CertificateVerificationError)):
		f.cause, f.fix = fmt.Sprintf("another machine answers for %s", vip), "Take the address off that machine, and out of the DHCP range."
	case len(holders) == 0:
		f.evidence = append(f.evidence, seen(byNodes, "none reports %s on a link", vip)...)
		f.cause, f.fix = fmt.Sprintf("no control plane is seen to hold %s", vip), r.askStatus("Read the log of what elects the holder: kube-vip, or Talos's controller-runtime.")
	case len(holders) > 1:
		f.cause, f.fix = fmt.Sprintf("%d nodes hold %s at once", len(holders), vip), r.askStatus("See that the control planes reach each other.")
	case probeErr != nil:
		f.cause = fmt.Sprintf("%s holds %s, but the API does not answer there", holders[0].Name, vip)
		f.fix = "Let this machine reach the address on port 6443, and see that the network passes gratuitous ARP."
	default:
		return holders[0], nil
	}
	return situation.Node{}, f
}

// strangers says which other machines answer ARP for the addresses.
func strangers(s *situation.Situation, addresses ...netip.Addr) (evidence []finding.Evidence) {
	for _, stranger := range s.Strangers(addresses...) {
		evidence = append(evidence, seen("agent on "+stranger.SeenBy, "%s, which is no node, answers ARP for %s", stranger.MAC, stranger.Address)...)
	}
	return evidence
}
