package harvester

import (
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAKubeconfigTravelsAndItsFailuresAreToldApart(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer good":
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasPrefix(r.URL.Path, "/k8s/clusters/local/apis/"):
			_, _ = io.WriteString(w, `{"metadata":{},"items":[]}`)
		default:
			_, _ = io.WriteString(w, "<html>dashboard</html>")
		}
	}))
	server.Config.ErrorLog, server.EnableHTTP2 = log.New(io.Discard, "", 0), true
	server.StartTLS()
	defer server.Close()
	connect := func(cluster, token string) *Client {
		dir := t.TempDir()
		for name, text := range map[string]string{
			"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
			"token":  token + "\n",
			"config": `{current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}, {name: b, context: {cluster: a, user: b}}],
  clusters: [{name: a, cluster: {` + cluster + `}}], users: [{name: a, user: {tokenFile: token}}, {name: b, user: {token: unrelated}}]}`,
		} {
			check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		kubeconfig := must(LoadKubeconfig(filepath.Join(dir, "config")))
		check(t, os.RemoveAll(dir))
		same(t, false, strings.Contains(string(kubeconfig.Data), "unrelated"))
		return must(Connect(kubeconfig.Data, testTarget()))
	}
	failure := func(c *Client) FailureKind {
		if _, err := c.Lease(t.Context()); err != nil {
			return FailureOf(err).Kind
		}
		return ""
	}
	const ca = ", certificate-authority: ca.pem"
	address := `server: "` + server.URL + `/k8s/clusters/local"`
	working := connect(address+ca, "good")
	same(t, "", failure(working))
	same(t, FailureTokenRejected, failure(connect(address+ca, "bad")))
	same(t, FailureUnknownCA, failure(connect(address, "good")))
	same(t, FailureCertificate, failure(connect(address+ca+", tls-server-name: other.test", "good")))
	same(t, FailureNotHarvester, failure(connect(`server: "`+server.URL+`"`+ca, "good")))
	server.Close()
	same(t, FailureInternalAddress, failure(connect(address+ca, "good")))
	same(t, true, working.answered.Load())
}

func TestDialFailures(t *testing.T) {
	same(t, FailureBlocked, failureKind(&net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}))
	same(t, FailureDNS, failureKind(&net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}))
	for host, want := range map[string]bool{"::1": true, "kubernetes.default.svc": true, "10.53.0.1": true, "svc.example.test": false, "192.0.2.1": false} {
		same(t, want, isInternal(host))
	}
}
