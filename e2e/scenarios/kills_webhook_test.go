//go:build e2e

package scenarios

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/e2e/internal/authority"
	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

const (
	trapHost = "10.40.0.10" // the lab's spare host
	trapPort = "8443"
	trapYAML = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: write-trap}
webhooks:
  - name: write-trap.lab.test
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
    clientConfig: {url: "https://%s", caBundle: %s}
    rules: [{operations: [CREATE, UPDATE, DELETE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}]
    matchConditions: [{name: workstation, expression: "request.userInfo.username == 'admin'"}]
`
)

// kubeWrite describes a kind of write to the new cluster's API. Name is a prefix, and text is in the object.
type kubeWrite struct{ kind, operation, resource, name, text string }

func (w kubeWrite) matches(r *admissionv1.AdmissionRequest) bool {
	return string(r.Operation) == w.operation && r.Resource.Resource == w.resource &&
		strings.HasPrefix(r.Name, w.name) && bytes.Contains(r.Object.Raw, []byte(w.text))
}

// heldWrite waits in admission, not yet stored, for a verdict.
type heldWrite struct {
	kubeWrite
	request *admissionv1.AdmissionRequest
	admit   chan bool
}

// writeTrap is an admission webhook on the new cluster, which holds the writes that it is armed with.
type writeTrap struct {
	held    chan heldWrite
	cluster *operator.Cluster
	server  string

	mu     sync.Mutex
	armed  []kubeWrite
	called bool
	// sprung is closed to refuse the writes that wait for their turn.
	sprung chan struct{}
}

// setWriteTrap returns once the API server at address sends the workstation's writes to the trap.
func setWriteTrap(t *testing.T, cluster *operator.Cluster, address string) *writeTrap {
	trap := &writeTrap{held: make(chan heldWrite), cluster: cluster, server: "https://" + address + ":6443", sprung: make(chan struct{})}
	ca := trap.serve(t)
	file := filepath.Join(cluster.Lab.Home(), "write-trap.yaml")
	manifest := fmt.Sprintf(trapYAML, net.JoinHostPort(trapHost, trapPort), base64.StdEncoding.EncodeToString(ca))
	if err := os.WriteFile(file, []byte(manifest), 0o600); err != nil {
		t.Fatal(err)
	}
	labtest.Eventually(t, operator.Patience, func() error { return trap.kubectl("apply", "--validate=false", "-f", file).Err() })
	labtest.Eventually(t, operator.Patience, func() error {
		probe := trap.kubectl("create", "namespace", "probe", "--dry-run=server")
		trap.mu.Lock()
		defer trap.mu.Unlock()
		if !trap.called {
			return errors.Join(errors.New("the API server does not call the webhook"), probe.Err())
		}
		return nil
	})
	return trap
}

// serve starts the webhook, and returns its CA.
func (w *writeTrap) serve(t *testing.T) []byte {
	ca, err := authority.New("write-trap")
	if err != nil {
		t.Fatal(err)
	}
	pair, err := ca.Issue(net.ParseIP(trapHost))
	if err != nil {
		t.Fatal(err)
	}
	socket := filepath.Join(t.TempDir(), "trap")
	listener, err := tls.Listen("unix", socket, &tls.Config{Certificates: []tls.Certificate{*pair.TLS()}})
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: w}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	t.Cleanup(func() { server.Close() })
	w.cluster.Lab.Start(labtest.Spare, "furrow-lab-relay", net.JoinHostPort(trapHost, trapPort), socket)
	return ca.CertPEM
}

// kubectl goes to the node's own address, since the VIP comes later.
func (w *writeTrap) kubectl(args ...string) labtest.Result {
	common := []string{"kubectl", "--kubeconfig", w.cluster.Credentials("kubeconfig"), "--server", w.server, "--request-timeout=10s"}
	return w.cluster.Lab.Run(labtest.Workstation, append(common, args...)...)
}

// arm refuses whatever is still waiting, and lies in wait for these writes.
func (w *writeTrap) arm(writes []kubeWrite) {
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.sprung)
	w.armed, w.sprung = writes, make(chan struct{})
}

// letPass stops holding one kind of write. The API server asks again about a patch that meets a
// concurrent change, as a Node's often does, and that second question must not be held.
func (w *writeTrap) letPass(write kubeWrite) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed = slices.DeleteFunc(slices.Clone(w.armed), func(armed kubeWrite) bool { return armed == write })
}

func (w *writeTrap) ServeHTTP(reply http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(reply, "not an admission review", http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: w.judge(review.Request, r.Context().Done())}
	review.Request = nil
	_ = json.NewEncoder(reply).Encode(review) // the API server may have left
}

func (w *writeTrap) judge(request *admissionv1.AdmissionRequest, left <-chan struct{}) bool {
	w.mu.Lock()
	w.called = true
	armed, sprung := w.armed, w.sprung
	w.mu.Unlock()
	for _, write := range armed {
		if !write.matches(request) || *request.DryRun {
			continue
		}
		held := heldWrite{write, request, make(chan bool, 1)}
		select {
		case w.held <- held:
			return <-held.admit
		case <-sprung:
		case <-left:
		}
		return false
	}
	return true
}

// stored is nil once the API shows that a write which was admitted took effect.
func (w *writeTrap) stored(request *admissionv1.AdmissionRequest) error {
	url := path.Join("/apis", request.Resource.Group, request.Resource.Version)
	if request.Resource.Group == "" {
		url = path.Join("/api", request.Resource.Version)
	}
	if request.Namespace != "" {
		url = path.Join(url, "namespaces", request.Namespace)
	}
	result := w.kubectl("get", "--raw", path.Join(url, request.Resource.Resource, request.Name))
	var now, wanted metav1.PartialObjectMetadata
	if err := errors.Join(result.Err(), json.Unmarshal([]byte(result.Stdout), &now), json.Unmarshal(request.Object.Raw, &wanted)); err != nil {
		return err
	}
	// Each update that is trapped sets a label.
	for key, value := range wanted.Labels {
		if now.Labels[key] != value {
			return fmt.Errorf("%s has %s=%q, want %q", request.Name, key, now.Labels[key], value)
		}
	}
	return nil
}
