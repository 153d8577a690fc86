package talos

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/google/uuid"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// Target is an address, and the VM that should be at it.
type Target struct {
	Address      netip.Addr
	UUID, MAC    string
	ControlPlane bool
}

// compare says whether a node with that UUID and those MACs is the target. Early in its boot a node
// knows neither.
func (t Target) compare(nodeUUID string, macs []string) snapshot.Identity {
	switch {
	case t.UUID == "" || nodeUUID == "":
		return snapshot.IdentityUnknown
	case !sameUUID(t.UUID, nodeUUID):
		return snapshot.IdentityMismatch
	case t.MAC == "" || slices.Contains(macs, t.mac()):
		return snapshot.IdentityMatches
	case len(macs) == 0:
		return snapshot.IdentityUnknown
	}
	return snapshot.IdentityMismatch
}

// mac is the MAC as Talos spells it.
func (t Target) mac() string {
	if parsed, err := net.ParseMAC(t.MAC); err == nil {
		return parsed.String()
	}
	return t.MAC
}

// sameUUID accepts both byte orders: SMBIOS stores the first three fields little-endian, and readers
// differ on whether they undo that.
func sameUUID(a, b string) bool {
	want, errA := uuid.Parse(a)
	got, errB := uuid.Parse(b)
	if errA != nil || errB != nil {
		return false
	}
	swapped := got
	slices.Reverse(swapped[0:4])
	slices.Reverse(swapped[4:6])
	slices.Reverse(swapped[6:8])
	return want == got || want == swapped
}

// identify fails unless the node at the other end of the connection is the target.
func (n *connection) identify(ctx context.Context, t Target) (snapshot.Talos, error) {
	known := resources{}
	for _, kind := range identityKinds() {
		list, err := n.state.List(ctx, kind)
		if err != nil {
			return snapshot.Talos{}, fmt.Errorf("read its %s: %s", kind.Type(), message(err))
		}
		known[kind.Type()] = map[resource.ID]resource.Resource{}
		for _, item := range list.Items {
			known[kind.Type()][item.Metadata().ID()] = item
		}
	}
	node := known.describe(t)
	switch node.Identity {
	case snapshot.IdentityMatches:
		return node, nil
	case snapshot.IdentityMismatch:
		return node, fmt.Errorf("another machine is at this address (UUID %s, MAC %s; expected %s, %s), so nothing was sent",
			node.UUID, strings.Join(node.MACs, " "), t.UUID, t.MAC)
	}
	return node, fmt.Errorf("it cannot be compared with VM %q before it reports its UUID and MAC, so nothing was sent", t.UUID)
}
