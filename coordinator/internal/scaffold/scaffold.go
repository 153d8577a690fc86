// Package scaffold writes a first cluster file, from what a Harvester offers and from the operator's
// flags or answers.
package scaffold

import (
	"bytes"
	_ "embed" // for the template
	"fmt"
	"net/netip"
	"strconv"
	"text/template"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

//go:embed cluster.yaml.tmpl
var fileTemplate string

// Flag is a question that can be answered on the command line.
type Flag struct{ Name, Help string }

// Flags lists the questions, in the order in which they are asked.
func Flags() []Flag {
	return []Flag{
		{"kubeconfig", "Harvester's kubeconfig file (default " + defaultKubeconfig + ", if it exists)"},
		{"namespace", "the Harvester namespace of the VMs (default default)"},
		{"name", "the cluster's name"},
		{"control-planes", "how many control planes (default 3)"},
		{"workers", "how many workers (default 2, or 0 beside one control plane)"},
		{"cpu", "CPU cores of each VM (default 4)"},
		{"memory-mb", "memory of each VM, in MiB (default 8192)"},
		{"disk-gb", "the system disk of each VM, in GiB (default 50)"},
		{"data-disk-gb", "the Longhorn disk of each VM that runs workloads, in GiB, or 0 (default 50)"},
		{"network", "the VM network, as namespace/name (default the only one)"},
		{"addressing", "dhcp, managed-dhcp or static (default managed-dhcp where the network has it, else dhcp)"},
		{"first-address", "with static addressing, the first node's ADDRESS/BITS; the others follow it"},
		{"gateway", "with static addressing, the gateway (default the one that Harvester knows)"},
		{"dns", "with static addressing, the DNS server (default the gateway)"},
		{"vip", "a free address for the Kubernetes API, or none"},
		{"pool", "free addresses for load balancers, as FIRST-LAST, or none"},
		{"image", "an image on Harvester, as namespace/name, or import (default import)"},
		{"talos-version", "the Talos release (default the image's, else " + spec.DefaultTalosVersion + ")"},
	}
}

// Answers is all that a first cluster file says.
type Answers struct {
	// Kubeconfig is absolute, or starts with ~.
	Kubeconfig, Namespace, Name       string
	ControlPlanes, Workers            int
	CPU, MemoryMB, DiskGB, DataDiskGB int
	Network                           harvester.Network
	Addressing                        string
	// Addresses holds the control planes' static addresses, then the workers'.
	Addresses         []netip.Prefix
	Gateway, DNS, VIP netip.Addr
	Pool              spec.Range
	// Image has no name when Furrow is to import one.
	Image                   harvester.Image
	TalosVersion, Schematic string
}

// Render writes the commented file. It does not validate it.
func (a Answers) Render() ([]byte, error) {
	parsed, err := template.New("cluster").Funcs(template.FuncMap{"quote": strconv.Quote}).Parse(fileTemplate)
	var file bytes.Buffer
	if err == nil {
		err = parsed.Execute(&file, a)
	}
	if err != nil {
		return nil, fmt.Errorf("write the cluster file: %w", err)
	}
	return file.Bytes(), nil
}
