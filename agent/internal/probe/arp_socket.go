//go:build linux

package probe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/mdlayher/arp"
	"github.com/mdlayher/ethernet"
	"github.com/mdlayher/packet"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// arpHeard is an answer to a probe, or a gratuitous announcement.
type arpHeard struct {
	socket       *arpSocket
	address      netip.Addr
	mac          string
	announcement bool
}

// arpSocket probes and listens on one link.
type arpSocket struct {
	mac  net.HardwareAddr
	conn *packet.Conn
}

func openARP(name string) (*arpSocket, error) {
	link, err := net.InterfaceByName(name)
	if err != nil {
		return nil, fmt.Errorf("find link %s: %w", name, err)
	}
	if len(link.HardwareAddr) != 6 {
		return nil, fmt.Errorf("link %s is not Ethernet", name)
	}
	filter, err := arpFilter()
	if err != nil {
		return nil, fmt.Errorf("assemble ARP filter: %w", err)
	}
	conn, err := packet.Listen(link, packet.Datagram, unix.ETH_P_ARP, &packet.Config{Filter: filter})
	if err != nil {
		return nil, fmt.Errorf("open ARP socket on %s: %w", name, err)
	}
	return &arpSocket{mac: link.HardwareAddr, conn: conn}, nil
}

// arpFilter passes replies and announcements. The kernel drops all other requests, so that the
// other agents' probes never wake this one.
func arpFilter() ([]bpf.RawInstruction, error) {
	const operation, senderIP, targetIP, length = 6, 14, 24, 28
	return bpf.Assemble([]bpf.Instruction{
		bpf.LoadAbsolute{Off: operation, Size: 2},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(arp.OperationReply), SkipTrue: 4},
		bpf.LoadAbsolute{Off: senderIP, Size: 4},
		bpf.TAX{},
		bpf.LoadAbsolute{Off: targetIP, Size: 4},
		bpf.JumpIfX{Cond: bpf.JumpEqual, SkipFalse: 1},
		bpf.RetConstant{Val: length},
		bpf.RetConstant{Val: 0},
	})
}

// probe asks who has each address. The sender is 0.0.0.0, as in RFC 5227, so no cache learns anything.
func (s *arpSocket) probe(addresses []netip.Addr) error {
	request, err := arp.NewPacket(arp.OperationRequest, s.mac, netip.IPv4Unspecified(), make(net.HardwareAddr, 6), addresses[0])
	if err != nil {
		return err
	}
	if err := s.conn.SetWriteDeadline(time.Now().Add(time.Second)); err != nil {
		return err
	}
	everyone := &packet.Addr{HardwareAddr: ethernet.Broadcast}
	for _, request.TargetIP = range addresses {
		encoded, err := request.MarshalBinary()
		if err == nil {
			_, err = s.conn.WriteTo(encoded, everyone)
		}
		if err != nil {
			return err
		}
	}
	// A deadline that is left standing would wake the process when it passed.
	return s.conn.SetWriteDeadline(time.Time{})
}

// listen passes on what it hears until the socket is closed.
func (s *arpSocket) listen(ctx context.Context, heard chan<- arpHeard) {
	buffer := make([]byte, 64)
	for {
		length, _, err := s.conn.ReadFrom(buffer)
		if errors.Is(err, unix.ENETDOWN) {
			continue // reported once each time the link goes down
		}
		if err != nil {
			return
		}
		var p arp.Packet
		if p.UnmarshalBinary(buffer[:length]) != nil || len(p.SenderHardwareAddr) != 6 || bytes.Equal(p.SenderHardwareAddr, s.mac) {
			continue
		}
		// Some hosts answer a probe with their own address as the target, like an announcement.
		toUs := p.Operation == arp.OperationReply && bytes.Equal(p.TargetHardwareAddr, s.mac)
		select {
		case heard <- arpHeard{s, p.SenderIP, p.SenderHardwareAddr.String(), p.SenderIP == p.TargetIP && !toUs}:
		case <-ctx.Done():
			return
		}
	}
}
