//go:build linux

package probe

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"
)

// gossipTransport is a memberlist.Transport that reads into one buffer. Memberlist's own allocates 64 KiB
// for each packet, which is most of an idle agent's garbage.
type gossipTransport struct {
	address netip.AddrPort
	tcp     net.Listener
	udp     *net.UDPConn
	packets chan *memberlist.Packet
	streams chan net.Conn
	closed  chan struct{}
}

func listenForGossip(address netip.AddrPort) (*gossipTransport, error) {
	tcp, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, err
	}
	udp, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
	if err != nil {
		return nil, errors.Join(err, tcp.Close())
	}
	t := &gossipTransport{address, tcp, udp, make(chan *memberlist.Packet), make(chan net.Conn), make(chan struct{})}
	buffer := make([]byte, 1<<16)
	go pass(t.closed, t.streams, tcp.Accept)
	go pass(t.closed, t.packets, func() (*memberlist.Packet, error) {
		length, from, err := udp.ReadFrom(buffer)
		for err == nil && length == 0 {
			length, from, err = udp.ReadFrom(buffer)
		}
		return &memberlist.Packet{Buf: slices.Clone(buffer[:length]), From: from, Timestamp: time.Now()}, err
	})
	return t, nil
}

// pass sends on whatever arrives, until closed. A failure, such as running out of files, may not last.
func pass[T any](closed <-chan struct{}, to chan<- T, receive func() (T, error)) {
	for {
		switch arrived, err := receive(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(100 * time.Millisecond)
		default:
			select {
			case to <- arrived:
			case <-closed:
				return
			}
		}
	}
}

func (t *gossipTransport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.address.Addr().AsSlice(), int(t.address.Port()), nil
}

func (t *gossipTransport) WriteTo(packet []byte, address string) (time.Time, error) {
	to, err := netip.ParseAddrPort(address)
	if err == nil {
		_, err = t.udp.WriteToUDPAddrPort(packet, to)
	}
	return time.Now(), err
}

func (t *gossipTransport) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	return net.DialTimeout("tcp", address, timeout)
}

func (t *gossipTransport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *gossipTransport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *gossipTransport) Shutdown() error {
	close(t.closed)
	return errors.Join(t.tcp.Close(), t.udp.Close())
}
