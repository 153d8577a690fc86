package harvester

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// call is a request in the API's terms.
type call struct {
	*request.RequestInfo
	dryRun bool
	// body is set for a write.
	body []byte
}

func describe(r *http.Request) (call, error) {
	info, err := newRequestParser().NewRequestInfo(r)
	if err != nil {
		return call{}, err
	}
	c := call{RequestInfo: info, dryRun: r.URL.Query().Has("dryRun")}
	if c.isWrite() {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return call{}, err
		}
		c.body, r.Body = body, io.NopCloser(bytes.NewReader(body))
		var object struct{ Metadata struct{ Name string } }
		if c.Name == "" && json.Unmarshal(body, &object) == nil {
			c.Name = object.Metadata.Name
		}
	}
	return c, nil
}

func writeVerbs() []string {
	return []string{"create", "update", "patch", "delete", "deletecollection"}
}

func (c call) isWrite() bool { return c.IsResourceRequest && slices.Contains(writeVerbs(), c.Verb) }

// subject is RESOURCE[/NAME[/SUBRESOURCE]], or the path of a request that is not for a resource.
func (c call) subject() string {
	if !c.IsResourceRequest {
		return c.Path
	}
	return path.Join(c.Resource, c.Name, c.Subresource)
}

func (c call) detail(code int, r *http.Request) string {
	detail := fmt.Sprintf("%d from %s", code, clientOf(r))
	if c.Namespace != "" {
		detail += " in " + c.Namespace
	}
	if c.dryRun {
		detail += " dry-run"
	}
	return detail
}

// trap is a fault that lies in wait for one write.
type trap struct {
	fault   faults.Fault
	sprung  bool
	cleared chan struct{}
}

func (t *trap) is(name faults.Name) bool { return t != nil && t.fault.Name == name }

func checkWriteTarget(fault faults.Fault) error {
	verb, resource, _ := strings.Cut(fault.Target, "/")
	if fault.Target != "" && (resource == "" || verb != "*" && !slices.Contains(writeVerbs(), verb)) {
		return fmt.Errorf("%s needs VERB/RESOURCE[/NAME], such as create/virtualmachines; the verb is * or one of %v", fault.Name, writeVerbs())
	}
	return nil
}

func (p *proxy) setTrapsLocked(set faults.Set) {
	for fault, t := range p.traps {
		if !slices.Contains(set, fault) {
			close(t.cleared)
			delete(p.traps, fault)
		}
	}
	for _, fault := range set {
		if p.traps[fault] == nil && slices.Contains([]faults.Name{faults.HoldWrite, faults.HoldReply, faults.DropReply}, fault.Name) {
			p.traps[fault] = &trap{fault: fault, cleared: make(chan struct{})}
		}
	}
}

// springTrap returns the trap that c is the first to match, or nil. Dry runs and access reviews write nothing.
func (p *proxy) springTrap(c call) *trap {
	if !c.isWrite() || c.dryRun || strings.HasSuffix(c.Resource, "reviews") {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, fault := range p.faults {
		write, text, _ := strings.Cut(fault.Target, "~")
		verb, subject, _ := strings.Cut(write, "/")
		matches := write == "" || (verb == "*" || verb == c.Verb) && strings.HasPrefix(c.subject()+"/", subject+"/")
		if t := p.traps[fault]; t != nil && !t.sprung && matches && bytes.Contains(c.body, []byte(text)) {
			t.sprung = true
			return t
		}
	}
	return nil
}

// hold waits until the trap's fault is cleared. If the sender leaves first, the request ends there.
func (p *proxy) hold(ctx context.Context, t *trap, event string, c call) {
	p.config.Log.Condition(event, c.subject(), c.Verb)
	select {
	case <-t.cleared:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		p.config.Log.Condition("sender-left", c.subject(), c.Verb)
		panic(http.ErrAbortHandler)
	}
}

func (p *proxy) interfere(ctx context.Context, response *http.Response, c call, t *trap) {
	switch {
	case t.is(faults.HoldReply):
		p.hold(ctx, t, "reply-held", c)
	case t.is(faults.DropReply):
		p.config.Log.Condition("reply-dropped", c.subject(), c.Verb)
		_ = response.Body.Close()
		panic(http.ErrAbortHandler)
	case c.Verb == "watch" && response.StatusCode == http.StatusOK:
		body := &watchBody{proxy: p, source: response.Body, lines: bufio.NewReader(response.Body)}
		body.isJSON = strings.HasPrefix(response.Header.Get("Content-Type"), "application/json")
		response.Body = body
		p.mu.Lock()
		defer p.mu.Unlock()
		p.watches[body] = struct{}{}
	}
}

// watchBody passes a watch on in whole events, so that it can be ended between two.
type watchBody struct {
	proxy   *proxy
	source  io.ReadCloser
	lines   *bufio.Reader
	isJSON  bool
	pending []byte

	ended, expired atomic.Bool
}

// end closes the watch, with a 410 if it has expired. A watch in another encoding than JSON just closes.
func (b *watchBody) end(expired bool) {
	b.expired.Store(expired)
	b.ended.Store(true)
	_ = b.source.Close() // interrupts Read
}

func (b *watchBody) Read(into []byte) (n int, err error) {
	if !b.isJSON {
		n, err = b.source.Read(into)
	} else if len(b.pending) == 0 {
		if b.pending, err = b.lines.ReadBytes('\n'); err != nil {
			b.pending = nil
		}
	}
	if err != nil && b.isJSON && b.expired.Swap(false) {
		gone := statusOf(apierrors.NewResourceExpired("too old resource version"))
		b.pending, err = []byte(jsonText(fields{"type": "ERROR", "object": gone})+"\n"), nil
	}
	if err != nil && b.ended.Load() {
		err = io.EOF
	}
	if len(b.pending) > 0 {
		n = copy(into, b.pending)
		b.pending = b.pending[n:]
	}
	return n, err
}

func (b *watchBody) Close() error {
	b.proxy.mu.Lock()
	defer b.proxy.mu.Unlock()
	delete(b.proxy.watches, b)
	return b.source.Close()
}

// statusOf is an error as the API sends it. One without a code of its own is a 500.
func statusOf(err error) *metav1.Status {
	status := metav1.Status{Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: err.Error()}
	if typed, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status = typed.Status()
	}
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return &status
}

// statusResponse answers a request that the API server never sees.
func statusResponse(err error) *http.Response {
	response := &http.Response{StatusCode: http.StatusAccepted, Header: http.Header{}, Body: http.NoBody}
	if err != nil {
		status := statusOf(err)
		response.StatusCode, response.Body = int(status.Code), io.NopCloser(strings.NewReader(jsonText(status)))
		response.Header.Set("Content-Type", "application/json")
	}
	return response
}

// jsonText encodes a value that is known to be encodable.
func jsonText(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}
