package record

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// Secrets are a cluster's keys. They are stored beside the record, and appear in no view of it.
type Secrets struct {
	// Talos is the secrets bundle, in the form of talosctl's secrets.yaml.
	Talos     []byte        `json:"talos"`
	Authority pki.Authority `json:"authority"`
	// GossipKey never leaves the coordinator: agents get the key that AgentsKey derives from it.
	GossipKey []byte `json:"gossipKey"`
	// HarvesterKubeconfig names no other file.
	HarvesterKubeconfig []byte `json:"harvesterKubeconfig"`
	// Files holds the local files that the spec names. Any of them may be secret.
	Files spec.Contents `json:"files,omitempty"`
}

// AgentsKey is the key that the agents gossip with. It changes with each node that is removed.
func (s Secrets) AgentsKey(r Record) []byte {
	removed := 0
	for _, node := range r.Nodes {
		removed += node.Incarnation - 1
		if node.Removed {
			removed++
		}
	}
	mac := hmac.New(sha256.New, s.GossipKey)
	fmt.Fprintf(mac, "gossip after %d removals", removed)
	return mac.Sum(nil)
}

// CredentialsDigest tells one Harvester kubeconfig from another, and gives nothing of it away.
func (s Secrets) CredentialsDigest() string {
	return fmt.Sprintf("%.8x", sha256.Sum256(s.HarvesterKubeconfig))
}
