package status

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
)

const dialTimeout = 3 * time.Second

// ReadSocket follows the state that a running `up` serves on its local socket.
func ReadSocket(ctx context.Context, path string, each func(State) bool) error {
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	}}
	defer transport.CloseIdleConnections()
	return Read(ctx, &http.Client{Transport: transport}, "http://furrow", each)
}

// ReadCluster asks every control plane at once, and follows the first coordinator that has a state:
// the leader. It needs neither the VIP nor the Kubernetes API.
func ReadCluster(ctx context.Context, authority pki.Authority, controlPlanes []netip.Addr, each func(State) bool) error {
	if len(controlPlanes) == 0 {
		return errors.New("no control plane's address is known")
	}
	tlsConfig, err := authority.ClientTLS()
	if err != nil {
		return err
	}
	transport := &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSClientConfig: tlsConfig, TLSHandshakeTimeout: 2 * dialTimeout,
	}
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var (
		readers sync.WaitGroup
		leader  atomic.Int64 // one more than its index
		errs    = make([]error, len(controlPlanes))
	)
	for i, address := range controlPlanes {
		readers.Go(func() {
			url := "https://" + netip.AddrPortFrom(address, situation.ClusterStatePort).String()
			errs[i] = Read(ctx, &http.Client{Transport: transport}, url, func(state State) bool {
				leader.CompareAndSwap(0, int64(i+1))
				return leader.Load() == int64(i+1) && each(state)
			})
			if leader.Load() == int64(i+1) {
				cancel()
			}
		})
	}
	readers.Wait()
	if chosen := leader.Load(); chosen > 0 {
		return errs[chosen-1]
	}
	return errors.Join(errs...)
}
