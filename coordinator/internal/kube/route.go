package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"
)

// route sends every request to one control plane, and chooses again when that one fails.
type route struct {
	transport http.RoundTripper
	endpoints func() []netip.Addr
	port      uint16
	choosing  singleflight.Group

	mu      sync.Mutex
	current netip.Addr
}

// RoundTrip implements http.RoundTripper. It tries a second control plane only if the request is a
// read or was never sent.
func (r *route) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.send(request)
	if _, failed := errors.AsType[*sendError](err); !failed || request.Context().Err() != nil {
		return response, err
	}
	netErr, _ := errors.AsType[*net.OpError](err)
	if unsent := netErr != nil && netErr.Op == "dial"; !unsent && request.Method != http.MethodGet {
		return nil, err
	}
	if request.Body == nil || request.Body == http.NoBody {
		return r.send(request)
	}
	if request.GetBody == nil {
		return nil, err
	}
	again := request.Clone(request.Context())
	if again.Body, err = request.GetBody(); err != nil {
		return nil, err
	}
	return r.send(again)
}

// sendError is a failure of the chosen control plane, as opposed to there being none to choose.
type sendError struct{ error }

func (e *sendError) Unwrap() error { return e.error }

func (r *route) send(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	address, err := r.address(ctx)
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	request = request.Clone(ctx)
	request.URL.Host = netip.AddrPortFrom(address, r.port).String()
	response, err := r.transport.RoundTrip(request)
	failed := func() {
		if ctx.Err() == nil {
			r.abandon(address)
		}
	}
	if err != nil {
		failed()
		return nil, &sendError{err}
	}
	response.Body = &watchedBody{ReadCloser: response.Body, broke: failed}
	return response, nil
}

// watchedBody tells when a response breaks off. A watch is the first to learn that its server has
// died, and this spares the next request a time-out on the same address.
type watchedBody struct {
	io.ReadCloser
	broke  func()
	closed atomic.Bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && !b.closed.Load() {
		b.broke()
	}
	return n, err
}

func (b *watchedBody) Close() error {
	b.closed.Store(true)
	return b.ReadCloser.Close()
}

// address returns the control plane in use, choosing one if need be.
func (r *route) address(ctx context.Context) (netip.Addr, error) {
	r.mu.Lock()
	current := r.current
	r.mu.Unlock()
	if current.IsValid() && slices.Contains(r.endpoints(), current) {
		return current, nil
	}
	select {
	case <-ctx.Done():
		return netip.Addr{}, ctx.Err()
	case result := <-r.choosing.DoChan("", func() (any, error) { return r.choose() }):
		return result.Val.(netip.Addr), result.Err
	}
}

// abandon makes the next request choose again, unless the route has already left address.
func (r *route) abandon(address netip.Addr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current == address {
		r.current = netip.Addr{}
	}
}

// choose settles on the first control plane that is ready, and fails once each has failed. Those that
// fail at once are asked again meanwhile, so that a silent one does not delay them.
func (r *route) choose() (netip.Addr, error) {
	addresses := r.endpoints()
	if len(addresses) == 0 {
		return netip.Addr{}, errors.New("no control plane's address is known yet")
	}
	type outcome struct {
		index int
		err   error
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	outcomes := make(chan outcome)
	for i, address := range addresses {
		go func() {
			for again := true; again; again = sleep(ctx, retryInterval) {
				select {
				case outcomes <- outcome{i, r.check(ctx, address)}:
				case <-ctx.Done():
				}
			}
		}()
	}
	failures := make([]error, len(addresses))
	for slices.Contains(failures, nil) {
		o := <-outcomes
		if o.err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.current = addresses[o.index]
			return r.current, nil
		}
		failures[o.index] = o.err
	}
	return netip.Addr{}, unreachableError(failures)
}

func (r *route) check(ctx context.Context, address netip.Addr) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return probe(ctx, r.transport, netip.AddrPortFrom(address, r.port))
}

// unreachableError holds why each control plane failed.
type unreachableError []error

func (e unreachableError) Unwrap() []error { return e }

func (e unreachableError) Error() string {
	return "no API server is ready: " + strings.ReplaceAll(errors.Join(e...).Error(), "\n", "; ")
}

// probe asks an API server whether it is ready. An open port is not enough: a joining control plane
// listens well before its etcd member can serve it.
func probe(ctx context.Context, transport http.RoundTripper, server netip.AddrPort) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+server.String()+"/readyz", nil)
	if err != nil {
		return fmt.Errorf("probe %s: %w", server, err)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("probe %s: %w", server, err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	details := []string{response.Status}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10)) // The status alone will do.
	for line := range strings.Lines(string(body)) {
		if failed, ok := strings.CutPrefix(line, "[-]"); ok {
			check, _, _ := strings.Cut(failed, ":")
			details = append(details, strings.TrimSpace(check))
		}
	}
	return fmt.Errorf("probe %s: not ready: %s", server, strings.Join(details, ", "))
}
