package harvester

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"

	"github.com/google/renameio/v2"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/furrow-dev/furrow/e2e/internal/authority"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

const clusterPath = "/k8s/clusters/local"

// proxy stands where Rancher does, between users and the API server. It logs each request.
type proxy struct {
	config     Config
	server     *apiServer
	controller *controller
	transport  http.RoundTripper
	// ca signs cert and is in the kubeconfig. Nobody trusts strangeCert.
	ca, cert, strangeCert *authority.Pair

	mu      sync.Mutex
	faults  faults.Set
	conns   map[net.Conn]struct{}
	watches map[*watchBody]struct{}
	traps   map[faults.Fault]*trap
}

func startProxy(ctx context.Context, config Config, server *apiServer, c *controller) (*proxy, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(server.ca.CertPEM)
	p := &proxy{
		config: config, server: server, controller: c,
		transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableCompression: true},
		conns:     map[net.Conn]struct{}{}, watches: map[*watchBody]struct{}{}, traps: map[faults.Fault]*trap{},
	}
	address := config.Listener.Addr().(*net.TCPAddr).IP
	var errs [2]error
	p.ca, p.cert, errs[0] = newIdentity(address)
	_, p.strangeCert, errs[1] = newIdentity(address)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	web := &http.Server{
		Handler: p, ConnState: p.trackConn, ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig: &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			if p.has(faults.HarvesterUnknownCA) {
				return p.strangeCert.TLS(), nil
			}
			return p.cert.TLS(), nil
		}},
	}
	serveUntil(ctx, web, config.Listener)
	return p, p.writeKubeconfig(false)
}

func serveUntil(ctx context.Context, web *http.Server, listener net.Listener) {
	context.AfterFunc(ctx, func() { _ = web.Close() })
	go web.ServeTLS(listener, "", "") //nolint:errcheck // it ends only when closed
}

func newIdentity(address net.IP) (ca, cert *authority.Pair, err error) {
	if ca, err = authority.New("dynamiclistener-ca"); err == nil {
		cert, err = ca.Issue(address)
	}
	return ca, cert, err
}

func (p *proxy) writeKubeconfig(internal bool) error {
	server := "https://" + strings.TrimSuffix(p.config.Listener.Addr().String(), ":443") + clusterPath
	if internal {
		server = "https://127.0.0.1:6443"
	}
	data, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"local": {Server: server, CertificateAuthorityData: p.ca.CertPEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"local": {Token: p.server.userToken}},
		Contexts:       map[string]*clientcmdapi.Context{"local": {Cluster: "local", AuthInfo: "local"}},
		CurrentContext: "local",
	})
	if err == nil {
		err = renameio.WriteFile(p.config.Kubeconfig, data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("write Harvester's kubeconfig: %w", err)
	}
	return nil
}

func (p *proxy) has(name faults.Name) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.faults.Has(name, "")
}

func (p *proxy) trackConn(conn net.Conn, state http.ConnState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch state {
	case http.StateNew:
		p.conns[conn] = struct{}{}
	case http.StateClosed, http.StateHijacked:
		delete(p.conns, conn)
	}
}

func (p *proxy) apply(set faults.Set) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.faults
	p.faults = set
	began := func(name faults.Name) bool { return set.Has(name, "") && !before.Has(name, "") }
	ended := func(name faults.Name) bool { return before.Has(name, "") && !set.Has(name, "") }

	if began(faults.HarvesterAway) || began(faults.HarvesterUnknownCA) {
		for conn := range p.conns {
			_ = conn.(*tls.Conn).NetConn().Close() // without TLS's goodbye, as in a crash
		}
	}
	if began(faults.WatchesExpired) || began(faults.TokenExpired) {
		for watch := range p.watches {
			watch.end(began(faults.WatchesExpired))
		}
	}
	p.setTrapsLocked(set)
	if began(faults.KubeconfigInternalAddress) || ended(faults.KubeconfigInternalAddress) {
		return p.writeKubeconfig(began(faults.KubeconfigInternalAddress))
	}
	return nil
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, ok := strings.CutPrefix(r.URL.Path, clusterPath+"/")
	if !ok {
		p.config.Log.Request(strings.ToLower(r.Method), r.URL.Path, "404 from "+clientOf(r))
		http.NotFound(w, r)
		return
	}
	r.URL.Path, r.URL.RawPath = "/"+path, ""
	call, err := describe(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// Rancher lets nobody through unnamed, and the API server knows no such token.
	if given := r.Header.Get("Authorization"); given == "" || p.has(faults.TokenExpired) && given == "Bearer "+p.server.userToken {
		r.Header.Set("Authorization", "Bearer expired")
	}
	trap := p.springTrap(call)
	if trap.is(faults.HoldWrite) {
		p.hold(r.Context(), trap, "write-held", call)
	}
	(&httputil.ReverseProxy{
		Rewrite:       func(out *httputil.ProxyRequest) { p.rewrite(out, call) },
		Transport:     roundTripper(func(out *http.Request) (*http.Response, error) { return p.forward(out, call) }),
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ModifyResponse: func(response *http.Response) error {
			p.config.Log.Request(call.Verb, call.subject(), call.detail(response.StatusCode, r))
			p.interfere(r.Context(), response, call, trap)
			return nil
		},
	}).ServeHTTP(w, r)
}

func (p *proxy) rewrite(out *httputil.ProxyRequest, call call) {
	out.SetURL(p.server.url)
	if call.isWrite() && call.Verb != "delete" && call.Verb != "deletecollection" {
		query := out.Out.URL.Query()
		query.Set("fieldValidation", "Strict")
		out.Out.URL.RawQuery = query.Encode()
	}
	if call.Verb == "watch" { // as lines, so that one can be added
		out.Out.Header.Del("Accept-Encoding")
	}
}

func (p *proxy) forward(out *http.Request, call call) (*http.Response, error) {
	if call.APIGroup == subresourcesGroup && call.Subresource != "" && out.Header.Get("Authorization") == "Bearer "+p.server.userToken {
		return statusResponse(p.controller.changePower(out.Context(), call)), nil
	}
	return p.transport.RoundTrip(out)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func clientOf(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

func newRequestParser() *request.RequestInfoFactory {
	return &request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
}
