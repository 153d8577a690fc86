package record

import "github.com/furrow-dev/furrow/coordinator/internal/pki"

// Secrets are a cluster's keys. They are stored beside the record, and appear in no view of it.
type Secrets struct {
	// Talos is the secrets bundle, in the form of talosctl's secrets.yaml.
	Talos     []byte        `json:"talos"`
	Authority pki.Authority `json:"authority"`
	GossipKey []byte        `json:"gossipKey"`
	// HarvesterKubeconfig names no other file.
	HarvesterKubeconfig []byte `json:"harvesterKubeconfig"`
}
