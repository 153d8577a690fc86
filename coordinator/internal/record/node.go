package record

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// Node is one incarnation of a machine.
type Node struct {
	Incarnation int    `json:"incarnation"`
	UUID        string `json:"uuid"`
	MAC         string `json:"mac"`
	// VMUID is the UID of its VM, once that has been seen.
	VMUID string `json:"vmUID,omitempty"`
	// RemovalApproved is set once an approval has named VMUID, for a node that the spec no longer has.
	RemovalApproved bool `json:"removalApproved,omitempty"`
	// Removed is set when nothing of it is left. The entry stays, so that the name's next node is a new incarnation.
	Removed bool `json:"removed,omitempty"`
	// Replacing says why this incarnation is making way for the next.
	Replacing Cause `json:"replacing,omitempty"`
	// Returning is set from the loss of its VM until it has a new one, around the same disks.
	Returning bool `json:"returning,omitempty"`
	// Address is where the machine last proved its identity.
	Address netip.Addr `json:"address,omitzero"`
	// ConfiguredAddress is the address that it had when it took its config.
	ConfiguredAddress netip.Addr `json:"configuredAddress,omitzero"`
}

// Cause is why a node is replaced.
type Cause string

// The causes.
const (
	// Requested: an approval named the VM's UID.
	Requested Cause = "requested"
	// Dead: it was proven dead, and the spec's healing approves.
	Dead Cause = "dead"
	// Vanished: somebody deleted its VM. That approves nothing, so the disks that are left are kept.
	Vanished Cause = "vanished"
)

// Renewed returns the record with the node's next incarnation in place of its present one.
func (r Record) Renewed(name string) Record {
	r = r.Clone()
	r.Incarnate(name, r.Nodes[name].Incarnation+1)
	return r
}

// Incarnate gives a node the identity of that incarnation. The UUID, and a MAC that the spec leaves
// open, are derived, so that every copy of a record gives a node the same ones.
func (r *Record) Incarnate(name string, incarnation int) {
	node := r.derive(name, incarnation)
	for _, wanted := range r.Spec.Nodes() {
		if wanted.Name == name {
			node.MAC = cmp.Or(wanted.MAC, node.MAC)
		}
	}
	r.Nodes[name] = node
}

func (r Record) derive(name string, incarnation int) Node {
	seed := fmt.Appendf(nil, "%s/%s/%d", r.UID, name, incarnation)
	sum := sha256.Sum256(seed)
	const locallyAdministeredUnicast = 0x02
	mac := append(net.HardwareAddr{locallyAdministeredUnicast}, sum[:5]...)
	return Node{Incarnation: incarnation, UUID: uuid.NewSHA1(uuid.NameSpaceOID, seed).String(), MAC: mac.String()}
}

// MACs lists those that a node has had last: an agent's probe outlives the machine that answered it.
func (r Record) MACs(name string) []string {
	node := r.Nodes[name]
	if node.Incarnation < 2 {
		return []string{node.MAC}
	}
	return []string{node.MAC, r.derive(name, node.Incarnation-1).MAC}
}

// IsControlPlane tells by the name, which also works for a node that the spec no longer has.
func (r Record) IsControlPlane(name string) bool {
	index, found := strings.CutPrefix(name, r.Name()+"-cp-")
	_, err := strconv.ParseUint(index, 10, 16)
	return found && err == nil
}

// Leaving lists the nodes that the spec no longer has and that are not removed yet, the last first.
func (r Record) Leaving() []string {
	var left []string
	wanted := r.Spec.HasNode()
	for name, node := range r.Nodes {
		if !node.Removed && !wanted(name) {
			left = append(left, name)
		}
	}
	slices.SortFunc(left, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(b, a)) })
	return left
}

// Unapproved lists the leaving nodes whose VMs may not be deleted yet.
func (r Record) Unapproved() []string {
	return slices.DeleteFunc(r.Leaving(), func(name string) bool { return r.Nodes[name].RemovalApproved || r.Nodes[name].VMUID == "" })
}

// ControlPlaneAddresses lists the proven addresses of the control planes that stay, in node order.
func (r Record) ControlPlaneAddresses() []netip.Addr {
	var addresses []netip.Addr
	for _, wanted := range r.Spec.ControlPlanes() {
		if node := r.Nodes[wanted.Name]; node.Address.IsValid() && node.Replacing == "" {
			addresses = append(addresses, node.Address)
		}
	}
	return slices.Clip(addresses)
}
