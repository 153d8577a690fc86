// Package addons plans what is installed on the cluster from a declarative catalogue, installs it as
// Helm releases, and proves that it works.
package addons

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
)

// The names of the catalogue's addons. An addon's Helm release has its name.
const (
	KubeVIP     = "kube-vip"
	Cilium      = "cilium"
	CertManager = "cert-manager"
	Longhorn    = "longhorn"
	MetalLB     = "metallb"
	Traefik     = "traefik"
)

// Addon is a catalogue entry, resolved for one cluster. Only Plan makes them.
type Addon struct {
	Name      string
	Namespace string
	// DependsOn names the addons that must work first. It holds enabled ones only.
	DependsOn []string
	// Chart is zero for an addon that is a plain manifest.
	Chart Chart
	// Values is the JSON object that the chart is given.
	Values json.RawMessage

	manifest    string
	podSecurity string
	ready       readiness
	proof       proof
	shape       shape
}

// Chart locates a Helm chart.
type Chart struct {
	// Repository is the URL of a chart repository, or the oci:// URL under which the chart is Name.
	Repository string `json:"repository"`
	Name       string `json:"name"`
	Version    string `json:"version"`
}

func (c Chart) String() string { return fmt.Sprintf("%s %s from %s", c.Name, c.Version, c.Repository) }

// Facts are what is only known once the nodes run.
type Facts struct {
	// VIPLink is the link that all control planes have their address on. When it is empty kube-vip takes
	// that of the default route.
	VIPLink string
}

// Key is the addon's key in a snapshot's Releases.
func (a Addon) Key() string { return a.key(a.Name) }

func (a Addon) key(name string) string { return a.Namespace + "/" + name }

// Digest identifies the chart's version and values. It leaves out the repository, since taking the
// same chart from a mirror changes nothing in the cluster.
func (a Addon) Digest() string {
	return shortHash(fmt.Sprintf("%s\n%s\n%s", a.Chart.Name, a.Chart.Version, a.Values))
}

// HasProof reports whether Prove has anything to check.
func (a Addon) HasProof() bool { return a.proof != proof{} }

// shortHash fits in a label's value.
func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
