package workstation

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strconv"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/web"
)

// listen starts the registry, the metrics server and the socket for `status`, and notes their ports
// in the record.
func (u *upRun) listen(board *snapshot.Board, imageStore *images.Store) error {
	registry, err := listenAgain("", u.Record.Ports.Registry)
	if err != nil {
		return fmt.Errorf("listen for the nodes' image pulls: %w", err)
	}
	u.Record.Ports.Registry = port(registry)
	advertised := func() netip.Addr { return board.Snapshot().Local.Registry.Addr() }
	u.servers.Serve(registry, web.TLS(u.Secrets.Authority, advertised), imageStore.Handler(func(netip.Addr) {
		board.Update(func(s *snapshot.Snapshot) { s.Local.PulledAt = time.Now() })
	}))

	metrics, err := u.listenForMetrics()
	if err != nil {
		return err
	}
	u.Record.Ports.Metrics = port(metrics)
	board.Update(func(s *snapshot.Snapshot) { s.Local.MetricsURL = "http://" + metrics.Addr().String() + "/metrics" })
	u.servers.Serve(metrics, nil, web.Handler(u.Feed, func() string {
		if _, ok := u.Feed.Latest(); !ok {
			return "the loop has not started"
		}
		return ""
	}))

	socket, err := listenOnSocket(u.Dir.Socket())
	if err != nil {
		return err
	}
	u.servers.Serve(socket, nil, status.StreamHandler(u.Feed))
	return nil
}

func (u *upRun) listenForMetrics() (net.Listener, error) {
	if u.MetricsAddress == "" {
		return listenAgain("127.0.0.1", u.Record.Ports.Metrics)
	}
	listener, err := net.Listen("tcp", u.MetricsAddress)
	if err != nil {
		return nil, InputError{fmt.Errorf("--metrics-address: %w; give a free HOST:PORT, such as 127.0.0.1:9471", err)}
	}
	return listener, nil
}

// listenAgain takes the port that the cluster had before, or any if it had none or that one is taken.
func listenAgain(host string, port int) (net.Listener, error) {
	if listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port))); err == nil {
		return listener, nil
	}
	return net.Listen("tcp", net.JoinHostPort(host, "0"))
}

// listenOnSocket replaces the socket of a killed run. The caller holds the cluster's lock.
func listenOnSocket(path string) (net.Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func port(listener net.Listener) int {
	address, _ := netip.ParseAddrPort(listener.Addr().String())
	return int(address.Port())
}
