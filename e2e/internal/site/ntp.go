//go:build linux

package site

import (
	"encoding/binary"
	"fmt"
	"net"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/sandbox"
)

const (
	ntpPacketSize = 48
	// ntpEpochOffset is the seconds from 1900 to 1970.
	ntpEpochOffset = 2208988800
)

// serveTime answers NTP on a host, from the machine's clock, for as long as the lab lives.
func (s *Site) serveTime(host *sandbox.Namespaces, address string) error {
	var conn net.PacketConn
	err := host.Do(func() (err error) {
		conn, err = net.ListenPacket("udp4", address+":123")
		return err
	})
	if err != nil {
		return fmt.Errorf("serve NTP: %w", err)
	}
	go func() {
		for request := make([]byte, 512); ; {
			n, client, err := conn.ReadFrom(request)
			if err != nil {
				return
			}
			if n >= ntpPacketSize {
				s.config.Log.Request("ntp", client.String(), address)
				_, _ = conn.WriteTo(ntpReply(request, time.Now()), client) // a client asks again
			}
		}
	}()
	return nil
}

// ntpReply lays out a server's packet as RFC 5905, section 7.3, does.
func ntpReply(request []byte, now time.Time) []byte {
	const versionBits, serverMode, stratum, microsecondPrecision = 0x38, 4, 3, 0xec
	reply := make([]byte, ntpPacketSize)
	copy(reply, []byte{request[0]&versionBits | serverMode, stratum, request[2], microsecondPrecision})
	copy(reply[12:], net.ParseIP(ServicesAddress).To4())
	copy(reply[24:32], request[40:48])
	stamp := uint64(now.Unix()+ntpEpochOffset)<<32 | uint64(now.Nanosecond())<<32/uint64(time.Second)
	for _, offset := range []int{16, 32, 40} { // reference, receive and transmit
		binary.BigEndian.PutUint64(reply[offset:], stamp)
	}
	return reply
}
