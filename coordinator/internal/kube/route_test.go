package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
)

// controlPlane is a loopback API server that answers with a ConfigMap named after itself.
type controlPlane struct {
	*httptest.Server
	address  netip.Addr
	unready  atomic.Bool
	requests atomic.Int32
}

// newCertificate returns a certificate for the name kubernetes and for no address.
func newCertificate(t *testing.T) (tls.Certificate, []byte) {
	t.Helper()
	chain, key, err := certutil.GenerateSelfSignedCertKey(serverName, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		t.Fatal(err)
	}
	return pair, chain
}

func startControlPlane(t *testing.T, host string, port uint16, certificate tls.Certificate) (*controlPlane, uint16) {
	t.Helper()
	cp := &controlPlane{address: netip.MustParseAddr(host)}
	listener, err := net.Listen("tcp", netip.AddrPortFrom(cp.address, port).String())
	if err != nil {
		t.Skipf("this system has no loopback address %s: %v", host, err)
	}
	cp.Server = &httptest.Server{
		Listener: listener, EnableHTTP2: true,
		TLS:    &tls.Config{Certificates: []tls.Certificate{certificate}},
		Config: &http.Server{Handler: cp, ErrorLog: log.New(io.Discard, "", 0)},
	}
	cp.StartTLS()
	t.Cleanup(cp.kill)
	return cp, uint16(listener.Addr().(*net.TCPAddr).Port)
}

func (cp *controlPlane) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	cp.requests.Add(1)
	switch {
	case r.Header.Get("Authorization") != "Bearer secret":
		w.WriteHeader(http.StatusUnauthorized)
	case cp.unready.Load():
		http.Error(w, "[+]ping ok\n[-]etcd failed: reason withheld", http.StatusInternalServerError)
	default:
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q}}`, cp.address)
	}
}

func (cp *controlPlane) kill() {
	cp.Listener.Close()
	cp.CloseClientConnections()
	cp.Close()
}

func newTestClient(t *testing.T, ca []byte, port uint16, endpoints func() []netip.Addr) *Client {
	t.Helper()
	config := &rest.Config{BearerToken: "secret", TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
	client, err := FromConfig(config, endpoints)
	if err != nil {
		t.Fatal(err)
	}
	client.route.port = port
	return client
}

func wantServedBy(t *testing.T, client *Client, want *controlPlane) {
	t.Helper()
	got, err := client.Typed.CoreV1().ConfigMaps("default").Get(t.Context(), "any", metav1.GetOptions{})
	if err != nil || got.Name != want.address.String() {
		t.Fatalf("served by %q with error %v, want %s", got.Name, err, want.address)
	}
}

func TestClientFollowsTheControlPlanes(t *testing.T) {
	certificate, ca := newCertificate(t)
	first, port := startControlPlane(t, "127.0.0.2", 0, certificate)
	second, _ := startControlPlane(t, "127.0.0.3", port, certificate)
	third, _ := startControlPlane(t, "127.0.0.4", port, certificate)
	var endpoints atomic.Pointer[[]netip.Addr]
	endpoints.Store(&[]netip.Addr{second.address, first.address})
	client := newTestClient(t, ca, port, func() []netip.Addr { return *endpoints.Load() })

	second.unready.Store(true)
	wantServedBy(t, client, first)
	second.unready.Store(false)
	wantServedBy(t, client, first)

	first.kill()
	wantServedBy(t, client, second)

	endpoints.Store(&[]netip.Addr{third.address})
	wantServedBy(t, client, third)

	// A write that could not be sent goes to the next control plane, body and all.
	endpoints.Store(&[]netip.Addr{first.address, third.address})
	client.route.current = first.address
	made, err := client.Typed.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{}, metav1.CreateOptions{})
	if err != nil || made.Name != third.address.String() {
		t.Fatalf("created on %q with error %v, want %s", made.Name, err, third.address)
	}
}

func TestClientSaysWhyEachControlPlaneFailed(t *testing.T) {
	certificate, ca := newCertificate(t)
	joining, port := startControlPlane(t, "127.0.0.2", 0, certificate)
	dead, _ := startControlPlane(t, "127.0.0.3", port, certificate)
	joining.unready.Store(true)
	dead.kill()
	client := newTestClient(t, ca, port, func() []netip.Addr { return []netip.Addr{joining.address, dead.address} })

	_, err := client.Typed.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	for _, want := range []string{"127.0.0.2", "etcd failed", "127.0.0.3", "connection refused"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("error %q lacks %q", err, want)
		}
	}
}

func TestProbeAddressTellsOursFromAStranger(t *testing.T) {
	certificate, ca := newCertificate(t)
	other, _ := newCertificate(t)
	ours, port := startControlPlane(t, "127.0.0.2", 0, certificate)
	stranger, _ := startControlPlane(t, "127.0.0.3", port, other)
	client := newTestClient(t, ca, port, func() []netip.Addr { return nil })

	if err := client.ProbeAddress(t.Context(), ours.address); err != nil {
		t.Errorf("probe of our server: %v", err)
	}
	err := client.ProbeAddress(t.Context(), stranger.address)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok || stranger.requests.Load() != 0 {
		t.Errorf("probe of a stranger: error %v after %d requests, want a certificate error and none", err, stranger.requests.Load())
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func reply(status int, body string) (*http.Response, error) {
	return &http.Response{
		StatusCode: status, Status: http.StatusText(status),
		Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body)),
	}, nil
}

func oneEndpoint() []netip.Addr { return []netip.Addr{netip.MustParseAddr("127.0.0.2")} }

func TestAWriteThatMayHaveArrivedIsNotRepeated(t *testing.T) {
	writes := 0
	r := &route{endpoints: oneEndpoint, transport: roundTripper(func(request *http.Request) (*http.Response, error) {
		if request.Method == http.MethodGet {
			return reply(http.StatusOK, "ok")
		}
		writes++
		return nil, io.ErrUnexpectedEOF
	})}
	request := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "https://kubernetes/api", http.NoBody)
	response, err := r.RoundTrip(request)
	if err == nil {
		response.Body.Close()
	}
	if !errors.Is(err, io.ErrUnexpectedEOF) || writes != 1 {
		t.Errorf("got error %v after %d writes, want the connection's error after one", err, writes)
	}
}

func TestABrokenWatchLeavesItsControlPlane(t *testing.T) {
	for end, stays := range map[error]bool{io.EOF: true, errors.New("http2: client connection lost"): false} {
		r := &route{endpoints: oneEndpoint, transport: roundTripper(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(iotest.ErrReader(end))}, nil
		})}
		response, err := r.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://kubernetes/api", http.NoBody))
		if err != nil {
			t.Fatal(err)
		}
		_, err = io.ReadAll(response.Body)
		response.Body.Close()
		if r.current.IsValid() != stays {
			t.Errorf("after a response that ended with %v, the route is at %v", err, r.current)
		}
	}
}
