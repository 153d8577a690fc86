// Package addons plans what is installed on the cluster from a declarative catalogue, installs it as
// Helm releases and plain manifests, and proves that it works.
package addons

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// The names of the addons that the code refers to. An addon's Helm release has its name.
const (
	KubeVIP        = "kube-vip"
	Cilium         = "cilium"
	CertManager    = "cert-manager"
	Longhorn       = "longhorn"
	MetalLB        = "metallb"
	Traefik        = "traefik"
	ButlerProvider = "butler-provider"
	ButlerConsole  = "butler-console"
	Flux           = "flux"
)

// Addon is a catalogue entry or a user's addon, resolved for one cluster. Only Plan makes them.
type Addon struct {
	Name      string
	Namespace string
	// DependsOn names the addons that must work first. It holds enabled ones only.
	DependsOn []string
	// User is true for an addon that the cluster file adds.
	User bool
	// Chart is zero for an addon that is a plain manifest, and Manifest for a chart.
	Chart    Chart
	Manifest Manifest
	// Values is the JSON object that the chart is given. Those of a file are in it only after Load.
	Values json.RawMessage

	override        spec.AddonSource
	otherNamespaces []string
	podSecurity     string
	stepwise        bool
	provider        provider
	randomSecret    randomSecret
	ready           readiness
	proof           proof
	shape           shape
	loaded          loaded
}

// Chart locates a Helm chart.
type Chart struct {
	// Repository is the URL of a chart repository, or the oci:// URL under which the chart is Name.
	Repository string `json:"repository"`
	Name       string `json:"name"`
	// Version may be empty for a local chart.
	Version string `json:"version"`
	// File is a local chart, and takes Repository's place.
	File spec.LocalFile `json:"file,omitzero"`
}

func (c Chart) String() string {
	if !c.File.IsZero() {
		return c.Name + " from " + c.File.Path
	}
	return fmt.Sprintf("%s %s from %s", c.Name, c.Version, c.Repository)
}

// Manifest locates plain objects. One of its sources is set.
type Manifest struct {
	URL    string          `json:"url,omitempty"`
	File   spec.LocalFile  `json:"file,omitzero"`
	Inline []spec.Document `json:"inline,omitempty"`
	// Template names one of Furrow's own files.
	Template string `json:"template,omitempty"`
	// Version is that of what the manifest installs, if known.
	Version string `json:"version,omitempty"`
}

// Facts are what the spec does not hold.
type Facts struct {
	// VIPLink is the link that all control planes have their address on. When it is empty kube-vip takes
	// that of the default route.
	VIPLink string
	// Image is the Talos image on Harvester, as namespace/name.
	Image               string
	HarvesterKubeconfig []byte
}

// IsChart reports whether the addon is a Helm release.
func (a Addon) IsChart() bool { return a.Chart.Name != "" }

// NeedsFetch reports whether Fetch has anything to download or check.
func (a Addon) NeedsFetch() bool { return a.Manifest.Template == "" }

// Download is the repository or URL that the addon is fetched from, or empty.
func (a Addon) Download() string { return a.Chart.Repository + a.Manifest.URL }

// Origin says in words what is installed.
func (a Addon) Origin() string {
	switch m := a.Manifest; {
	case a.IsChart():
		return "chart " + a.Chart.String()
	case m.Template != "":
		return strings.TrimSpace("Furrow's own manifest " + m.Version)
	case m.Inline != nil:
		return "the cluster file's own objects"
	default:
		return "manifest " + m.URL + m.File.Path
	}
}

func (a Addon) version() string { return a.Chart.Version + a.Manifest.Version }

// Key is the addon's key in a snapshot's Releases.
func (a Addon) Key() string { return a.key(a.Name) }

func (a Addon) key(name string) string { return a.Namespace + "/" + name }

// Digest identifies the chart's version and values. It leaves out the repository, since taking the
// same chart from a mirror changes nothing in the cluster.
func (a Addon) Digest() string {
	if a.loaded.digest != "" {
		return a.loaded.digest
	}
	text := fmt.Sprintf("%s\n%s\n%s%s", a.Chart.Name, a.Chart.Version, a.Values, a.Chart.File.SHA256)
	if file := a.override.ValuesFile; !file.IsZero() {
		// An inline value that repeats Furrow's own still overrules the file.
		text += "\n" + file.SHA256 + string(a.override.Values)
	}
	return shortHash(text)
}

// HasProof reports whether Prove has anything to check after a first install.
func (a Addon) HasProof() bool { return a.ready.Live || !reflect.ValueOf(a.proof).IsZero() }

// shortHash fits in a label's value.
func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
