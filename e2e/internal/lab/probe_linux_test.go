package lab_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/beevik/ntp"
	"github.com/mdlayher/arp"
	"github.com/mdlayher/ethernet"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

// TestMain lets the test binary serve as a network probe on the lab's hosts.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[1] != "probe" {
		os.Exit(m.Run())
	}
	answer, err := runProbe(os.Args[2], os.Args[3])
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		answer = "silence"
	} else if err != nil {
		answer = err.Error()
	}
	fmt.Print(answer)
}

// probeTimeout is how long silence lasts. What should answer is asked again, so it can be short.
const probeTimeout = 300 * time.Millisecond

func runProbe(kind, target string) (string, error) {
	switch kind {
	case "serve":
		return "", serveEcho(target)
	case "dial":
		_, err := net.DialTimeout("tcp4", target, probeTimeout)
		return "open", err
	case "echo", "echo-large":
		return echo(target, map[string]int{"echo": 100, "echo-large": 20000}[kind])
	case "lookup":
		time.AfterFunc(probeTimeout, func() { fmt.Print("silence"); os.Exit(0) })
		addresses, err := net.LookupHost(target)
		return strings.Join(addresses, " "), err
	case "ntp":
		response, err := ntp.QueryWithOptions(target, ntp.QueryOptions{Timeout: probeTimeout})
		if err != nil {
			return "", err
		}
		return fmt.Sprint("offset ", response.ClockOffset.Round(time.Second)), response.Validate()
	default:
		return useARP(kind, netip.MustParseAddr(target))
	}
}

// serveEcho reads each message to its end, and answers with the sender's address.
func serveEcho(address string) error {
	listener, err := net.Listen("tcp4", address)
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(io.Discard, conn)
				fmt.Fprint(conn, "from ", conn.RemoteAddr().(*net.TCPAddr).IP)
			}()
		}
	}
	return err
}

func echo(target string, size int) (string, error) {
	conn, err := net.DialTimeout("tcp4", target, probeTimeout)
	if err != nil {
		return "", err
	}
	deadlineErr := conn.SetDeadline(time.Now().Add(probeTimeout))
	_, err = conn.Write(make([]byte, size))
	if err := errors.Join(deadlineErr, err, conn.(*net.TCPConn).CloseWrite()); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

// useARP resolves an address, announces it for as long as the probe lives, or listens for its announcement.
func useARP(kind string, address netip.Addr) (string, error) {
	link, err := net.InterfaceByName("eth0")
	if err != nil {
		if link, err = net.InterfaceByName("enp1s0"); err != nil {
			return "", err
		}
	}
	client, err := arp.Dial(link)
	if err != nil {
		return "", err
	}
	for kind == "announce" && err == nil {
		packet, _ := arp.NewPacket(arp.OperationReply, link.HardwareAddr, address, ethernet.Broadcast, address)
		err = client.WriteTo(packet, ethernet.Broadcast)
		time.Sleep(probeTimeout / 5)
	}
	if err := errors.Join(err, client.SetDeadline(time.Now().Add(probeTimeout))); err != nil {
		return "", err
	}
	if kind == "resolve" {
		mac, err := client.Resolve(address)
		return mac.String(), err
	}
	for {
		if packet, _, err := client.Read(); err != nil || packet.SenderIP == address {
			return "heard", err
		}
	}
}

// probe is one question from one host of the lab.
type probe struct{ host, kind, target string }

// prober runs the test binary on hosts of a lab.
type prober struct {
	*labtest.Lab
	t *testing.T
}

func (p prober) args(q probe) []string {
	program, err := os.Executable()
	if err != nil {
		p.t.Fatal(err)
	}
	return []string{program, "probe", q.kind, q.target}
}

func (p prober) ask(q probe) string { return p.MustRun(q.host, p.args(q)...) }

func (p prober) await(q probe, want string) {
	p.t.Helper()
	labtest.Eventually(p.t, 30*time.Second, func() error {
		if got := p.ask(q); !strings.Contains(got, want) {
			return fmt.Errorf("%v: got %q, want %q", q, got, want)
		}
		return nil
	})
}
