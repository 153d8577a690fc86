//go:build e2e

package talosctl

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/talos/pki"
)

const (
	spareAddress = "10.40.0.10"
	// registryEnv makes the test program a private registry, at that address.
	registryEnv = "PRIVATE_REGISTRY"
)

func TestMain(m *testing.M) {
	if address := os.Getenv(registryEnv); address != "" {
		fmt.Fprintln(os.Stderr, servePrivateRegistry(address))
		os.Exit(1)
	}
	m.Run()
}

// servePrivateRegistry prints the root of a new authority, and serves the lab's mirror under it to one user.
func servePrivateRegistry(address string) error {
	authority, err := pki.NewAuthority()
	if err != nil {
		return err
	}
	leaf, err := pki.IssueTLS(authority, pki.Subject{CommonName: "registry", Names: []string{spareAddress}, Server: true})
	if err != nil {
		return err
	}
	fmt.Print(string(authority.Crt))
	mirror := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: "mirror.lab.internal"}) }}
	server := http.Server{Addr: address, ReadHeaderTimeout: time.Minute, TLSConfig: &tls.Config{Certificates: []tls.Certificate{*leaf}}}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "node" || password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mirror.ServeHTTP(w, r)
	})
	return server.ListenAndServeTLS("", "")
}

func (c *cluster) startRegistry(address string) (root string) {
	c.t.Helper()
	self, err := os.Executable()
	if err != nil {
		c.t.Fatal(err)
	}
	registry := c.Start(labtest.Spare, "env", registryEnv+"="+address, self)
	labtest.Eventually(c.t, patience, func() error {
		if root = registry.Stdout(); root == "" {
			return fmt.Errorf("the registry has not started: %s", registry.Stderr())
		}
		return nil
	})
	return root
}

func login(host string) string {
	return "{apiVersion: v1alpha1, kind: RegistryAuthConfig, name: '" + host + "', username: node, password: secret}"
}

func TestPrivateMirrors(t *testing.T) {
	const general, special = spareAddress + ":5000", spareAddress + ":5001"
	n := newCluster(t).create("vm1")
	n.generate(n.address, "1.34.3")
	n.AddFault("no-internet")
	n.configure("one", login(general),
		fmt.Sprintf("{apiVersion: v1alpha1, kind: TrustedRootsConfig, name: site, certificates: %q}", n.startRegistry(general)),
		"{apiVersion: v1alpha1, kind: RegistryMirrorConfig, name: '*', endpoints: [{url: 'https://"+general+"'}]}")
	n.await(n.talosctl("service", "kubelet"), "Health check successful")

	n.step("a registry with a mirror of its own, which first is not trusted and then wants a login")
	root := base64.StdEncoding.EncodeToString([]byte(n.startRegistry(special)))
	n.do(n.patch("no-reboot", "{apiVersion: v1alpha1, kind: RegistryMirrorConfig, name: quay.io, skipFallback: true, "+
		"endpoints: [{url: 'https://"+special+"/v2/quay.io', overridePath: true}]}"))
	n.await(n.talosctl("read", "/etc/cri/conf.d/hosts/quay.io/hosts.toml"), special)
	pull := n.Start(labtest.Workstation, n.pull("quay.io/cilium/cilium:v1.19.4")...)
	n.await(n.talosctl("logs", "machined"), "unknown authority")
	n.do(n.patch("no-reboot", "machine: {registries: {config: {'"+special+"': {tls: {ca: "+root+"}}}}}"))
	n.await(n.talosctl("logs", "machined"), "401 Unauthorized")
	n.do(n.patch("no-reboot", login(special)))
	if err := pull.Wait().Err(); err != nil {
		t.Error(err)
	}
	n.refused(n.pull("quay.io/cilium/cilium:v0.0.0"), "NotFound")
	for _, event := range n.Events() {
		if event.Name == "internet-refused" {
			t.Errorf("the node went to %s", event.Subject)
		}
	}
}
