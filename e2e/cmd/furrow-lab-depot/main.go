// Command furrow-lab-depot is what a site with no internet runs for itself: a DNS server, and two HTTPS fronts to the
// lab's mirror, each under a CA of its own that nothing else trusts. The second wants a login. It runs on the host spare,
// and prints a line for each query and request.
package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/miekg/dns"
)

const (
	name, address = "depot.site.test", "10.40.0.10"
	// The site's time server is on the lab's proxy host.
	timeName, timeAddress = "time.site.test", "10.50.0.10"
	mirror                = "mirror.lab.internal"
)

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: furrow-lab-depot DIR USER PASSWORD\nwrites the CA of each port to DIR/depot-PORT.pem")
		os.Exit(2)
	}
	fmt.Fprintln(os.Stderr, "furrow-lab-depot:", run(os.Args[1], os.Args[2], os.Args[3]))
	os.Exit(1)
}

func run(dir, user, password string) error {
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "https", Host: mirror})
		r.Out.Header.Del("Authorization")
	}}
	guarded := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if u, p, _ := r.BasicAuth(); u != user || p != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="depot"`)
			http.Error(w, "log in", http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	})
	failed := make(chan error)
	for port, handler := range map[string]http.Handler{"443": forward, "5000": guarded} {
		listener, err := listenTLS(port, filepath.Join(dir, "depot-"+port+".pem"))
		if err != nil {
			return err
		}
		server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Println("https", port, r.RemoteAddr, r.URL)
			handler.ServeHTTP(w, r)
		})}
		go func() { failed <- server.Serve(listener) }()
	}
	names := &dns.Server{Addr: address + ":53", Net: "udp", Handler: dns.HandlerFunc(answer), NotifyStartedFunc: func() { fmt.Println("ready") }}
	go func() { failed <- names.ListenAndServe() }()
	return <-failed
}

// answer knows the site's own names, and no others.
func answer(w dns.ResponseWriter, query *dns.Msg) {
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	for _, q := range query.Question {
		fmt.Println("dns", w.RemoteAddr(), q.Name)
		switch found := map[string]string{name + ".": address, timeName + ".": timeAddress}[q.Name]; {
		case found == "":
			reply.Rcode = dns.RcodeNameError
		case q.Qtype == dns.TypeA:
			reply.Answer = append(reply.Answer, &dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.ParseIP(found)})
		}
	}
	_ = w.WriteMsg(reply) // a client asks again
}

// listenTLS serves under a new self-signed certificate, which it writes to caFile.
func listenTLS(port, caFile string) (net.Listener, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "depot " + port}, DNSNames: []string{name}, IPAddresses: []net.IP{net.ParseIP(address)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600); err != nil {
		return nil, err
	}
	certificate := tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	return tls.Listen("tcp4", address+":"+port, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
}
