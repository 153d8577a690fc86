package outbound

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

func TestProxyChoice(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://environment.test")
	t.Setenv("NO_PROXY", "charts.example.com")
	withProxy := spec.Spec{Network: spec.Network{Proxy: spec.Proxy{HTTP: "http://file.test", NoProxy: []string{".site.test"}}}}
	for _, c := range []struct {
		spec       spec.Spec
		host, want string
	}{
		{withProxy, "charts.example.com", "file.test"}, {withProxy, "charts.site.test", ""}, {withProxy, "192.168.1.1", ""},
		{spec.Spec{}, "charts.site.test", "environment.test"},
	} {
		transport, err := Transport(t.Context(), c.spec, nil)
		if err != nil {
			t.Fatal(err)
		}
		proxy, err := transport.Proxy(&http.Request{URL: &url.URL{Scheme: "https", Host: c.host}})
		if err != nil || (proxy == nil) != (c.want == "") || proxy != nil && proxy.Host != c.want {
			t.Errorf("%s: got %v, %v, want %q", c.host, proxy, err, c.want)
		}
	}
}

func TestExtraRoots(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	files := spec.Contents{"ca": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})}
	for _, roots := range [][]spec.LocalFile{nil, {{SHA256: "ca"}}} {
		transport, err := Transport(t.Context(), spec.Spec{Network: spec.Network{CARoots: roots}}, files)
		if err != nil {
			t.Fatal(err)
		}
		response, err := (&http.Client{Transport: transport}).Get(server.URL)
		if err == nil {
			err = response.Body.Close()
		}
		if (err == nil) != (roots != nil) {
			t.Errorf("with the roots %v, got %v", roots, err)
		}
	}
}
