package control

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// The channel's host and paths, and the variables through which every image says where it is.
const (
	Host       = "control.lab.internal"
	WatchPath  = "/watch"
	EventsPath = "/events"
	ChoosePath = "/choose"
	AddressEnv = "FURROW_LAB_CONTROL"
	CAEnv      = "FURROW_LAB_CA"
)

// patience bounds each wait for the lab, so that an addon works on a node that is cut off from it.
const patience = time.Second

// Update is one line of the stream at WatchPath.
type Update struct {
	Faults faults.Set `json:"faults"`
	// StartDelay is how long the asking program is assumed to take to start.
	StartDelay time.Duration `json:"startDelay"`
}

// Report is a condition that a container brought about, or a request that it received.
type Report struct {
	Request bool   `json:"request"`
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Detail  string `json:"detail"`
}

// Lab is a container's end of the channel.
type Lab struct {
	State
	client *http.Client
}

// Dial returns the channel to the upstream host at address, whose certificate is signed by caPEM.
func Dial(address, caPEM string) *Lab {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(caPEM))
	return &Lab{client: &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS13},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return (&net.Dialer{Timeout: patience}).DialContext(ctx, network, address)
		},
	}}}
}

// Follow keeps the faults up to date until ctx ends. It returns the program's start delay once the first
// update is in, or zero when the lab does not answer.
func (l *Lab) Follow(ctx context.Context, program string) time.Duration {
	first := make(chan time.Duration, 1)
	go func() {
		for Sleep(ctx, l.stream(ctx, program, first)) {
			continue
		}
	}()
	select {
	case delay := <-first:
		return delay
	case <-time.After(2 * patience):
		return 0
	}
}

// stream reads updates until the connection breaks, and returns how long to wait before the next.
func (l *Lab) stream(ctx context.Context, program string, first chan<- time.Duration) time.Duration {
	response, err := l.do(ctx, http.MethodGet, WatchPath+"?program="+url.QueryEscape(program), nil)
	if err != nil {
		return 2 * patience
	}
	defer response.Body.Close()
	for decoder := json.NewDecoder(response.Body); ; {
		var update Update
		if decoder.Decode(&update) != nil {
			return patience
		}
		l.Update(update.Faults)
		select {
		case first <- update.StartDelay:
		default:
		}
	}
}

// Chosen reports whether this node is the one that a fault singles out: the first to ask, for as long as it keeps asking.
func (l *Lab) Chosen(ctx context.Context, node string) bool {
	response, err := l.do(ctx, http.MethodPost, ChoosePath+"?node="+url.QueryEscape(node), nil)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// Condition logs something that the container brought about.
func (l *Lab) Condition(name, subject, detail string) {
	l.report(Report{Name: name, Subject: subject, Detail: detail})
}

// Request logs something that the container was asked to do.
func (l *Lab) Request(name, subject, detail string) {
	l.report(Report{Request: true, Name: name, Subject: subject, Detail: detail})
}

// report says nothing of a failure: the container's log is evidence for the product, and must not mention the lab.
func (l *Lab) report(report Report) {
	ctx, cancel := context.WithTimeout(context.Background(), patience/2)
	defer cancel()
	body, _ := json.Marshal(report) // strings and a bool always encode
	if response, err := l.do(ctx, http.MethodPost, EventsPath, body); err == nil {
		response.Body.Close()
	}
}

func (l *Lab) do(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+Host+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("ask the lab for %s: %w", path, err)
	}
	return l.client.Do(request)
}

// Sleep waits for d, and returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
